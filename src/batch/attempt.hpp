#pragma once

#include "batch/job_log.hpp"
#include "batch/runner.hpp"
#include "launch/channel.hpp"
#include "run/spec.hpp"
#include "store/status.hpp"

namespace gpuden::batch {

struct AttemptSetup {
  run::JobSpec spec;  // with its id
  int log = -1;
  std::vector<int> locks;  // the job inherits them
  // If there is one, the job outlives its runner, and this is called with the result in that case.
  std::function<void(const store::Status&)> store_without_runner;
};

// One try at a job, in a child that does what `gpuden run` would.
//
// The result comes from the job's keeper, and not from the child's exit. So if the child alone is killed, the
// runner still learns how the job ended, and never starts it again beside itself.
class Attempt {
 public:
  Attempt(const AttemptSetup& setup, Runner& runner);

  // Readable when there is something to take in.
  [[nodiscard]] int fd() const;
  // Call it after each of the runner's waits.
  void catch_up();
  void signal(int number) const;

  // Whether it has reached the queue, or got further.
  [[nodiscard]] bool has_arrived() const { return reported_.has_value(); }
  [[nodiscard]] std::optional<double> started() const { return started_; }
  [[nodiscard]] bool has_result() const { return reported_ && store::is_final(reported_->state); }
  [[nodiscard]] bool is_over() const;
  // Once it is over. `cancellation` is what the runner has been told of that.
  [[nodiscard]] store::Status result(const std::optional<std::string>& cancellation) const;
  [[nodiscard]] bool is_worth_another_try(const store::Status& result) const;
  // The child's own.
  [[nodiscard]] int wait_status() const { return wait_status_.value_or(0); }

 private:
  Attempt(const AttemptSetup& setup, Runner& runner, std::pair<launch::Channel, launch::Channel> ends);

  std::string id_;
  launch::Channel reports_;
  JobLog log_;
  pid_t child_ = 0;
  std::optional<int> wait_status_;
  std::optional<store::Status> reported_;
  std::optional<double> started_;
  // To a job that runs on although the child and the keeper have both been killed.
  std::optional<ledger::Contact> orphan_;
};

// The last line of a log.
std::string describe_end(std::string_view label, const store::Status& result);

}  // namespace gpuden::batch
