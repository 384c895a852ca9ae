#include <gtest/gtest.h>

#include "batch/step.hpp"
#include "cli/submit_options.hpp"
#include "store/description.hpp"
#include "sys/error.hpp"

namespace gpuden::test {
namespace {

using batch::next_step;
using batch::Step;
using store::State;

constexpr batch::TryEnd kFailure{.state = State::failed, .has_started = true, .retries_left = 1};

batch::TryEnd failure_with(auto batch::TryEnd::*member, auto value) {
  batch::TryEnd end = kFailure;
  end.*member = value;
  return end;
}

TEST(NextStep, OnlyACommandThatHasFailedByItselfIsTriedAgain) {
  using batch::TryEnd;
  EXPECT_EQ(next_step(kFailure), Step::retry);
  for (const State state : {State::succeeded, State::cancelled, State::timed_out, State::lost})
    EXPECT_EQ(next_step(failure_with(&TryEnd::state, state)), Step::finish);
  EXPECT_EQ(next_step(failure_with(&TryEnd::has_started, false)), Step::finish);
  EXPECT_EQ(next_step(failure_with(&TryEnd::retries_left, 0)), Step::finish);
  EXPECT_EQ(next_step(failure_with(&TryEnd::is_id_taken, true)), Step::finish);
  EXPECT_EQ(next_step(failure_with(&TryEnd::is_stopping, true)), Step::finish);
}

TEST(NextStep, SetEStopsTheSweepOnlyAfterTheLastTry) {
  batch::TryEnd end = failure_with(&batch::TryEnd::failure_ends_sweep, true);
  EXPECT_EQ(next_step(end), Step::retry);
  end.retries_left = 0;
  EXPECT_EQ(next_step(end), Step::finish_and_stop);
  end.state = State::succeeded;
  EXPECT_EQ(next_step(end), Step::finish);
}

TEST(NextStep, AResumableJobAndOneWhoseFrontWasKilledWaitAgainUnlessAllIsStopping) {
  EXPECT_EQ(next_step({.state = State::timed_out, .has_started = true, .may_restart = true}), Step::restart);
  EXPECT_EQ(next_step({.state = State::lost, .was_killed_waiting = true}), Step::rejoin);
  EXPECT_EQ(next_step({.may_restart = true, .was_killed_waiting = true, .is_stopping = true}), Step::finish);
  EXPECT_EQ(next_step({.state = State::succeeded, .has_exited_script = true}), Step::finish_and_stop);
}

TEST(NextStep, WhatWasWithdrawnOrInterruptedHasNoResult) {
  EXPECT_EQ(next_step({.state = State::lost, .is_withdrawn = true, .is_stopping = true}), Step::put_back);
  EXPECT_EQ(next_step({.has_started = true, .is_withdrawn = true, .is_stopping = true}), Step::finish);
  EXPECT_EQ(next_step({.state = State::succeeded, .has_started = true, .is_interrupted = true}),
            Step::forget);
}

// So an option that is added to `run` cannot be forgotten in the store.
TEST(Description, KeepsEveryOptionOfSubmit) {
  const std::map<std::string_view, std::string> samples{
      {"", ""},           {"N", "3"},       {"N|off", "off"},       {"LIST", "0-1,GPU-ab,0000:3b:00.0"},
      {"TEXT", "a=\xff"}, {"SIZE", "1.3G"}, {"DURATION", "1.001s"}, {"MODE", "landlock"},
      {"DIR", "~x/a b"}};
  cli::RunOptions given;
  store::Description job{.id = "0123abcd", .command = {"", "\n"}};
  for (const cli::Option& option : cli::declare_stored_options(given)) {
    const bool is_only_for_submitter =
        option.name == std::string_view("quiet") || option.name == std::string_view("dry-run");
    const std::string before = store::encode(job);
    option.apply(samples.at(option.value_name));
    job.options = given.spec;
    const std::string text = store::encode(job);
    EXPECT_EQ(text == before, is_only_for_submitter) << option.name;
    EXPECT_EQ(store::encode(store::decode(text, store::Reading::whole)), text) << option.name;
  }
  EXPECT_EQ(store::decode(store::encode(job), store::Reading::whole).options.request.share,
            job.options.request.share);
}

TEST(Description, NoCutAndNoChangedByteGoesUnnoticed) {
  const std::string text =
      store::encode({.id = "0123abcd", .command = {"rm", "-r", "a/b"}, .environment = {{"A", "b"}}});
  for (std::size_t at = 0; at < text.size(); ++at) {
    std::string changed = text;
    changed[at] ^= 1;
    EXPECT_THROW(store::decode(text.substr(0, at), store::Reading::whole), sys::Error) << at;
    EXPECT_THROW(store::decode(changed, store::Reading::whole), sys::Error) << at;
  }
}

}  // namespace
}  // namespace gpuden::test
