#include "batch/runner.hpp"

#include <malloc.h>
#include <sys/wait.h>

#include "batch/step.hpp"
#include "launch/command.hpp"
#include "ledger/find.hpp"
#include "run/exit.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using config::ListedCommand;
using store::State;
using store::Status;

constexpr std::size_t kMostListedFailures = 10;

std::string name_result(const Status& result, int wait_status) {
  if (result.state == State::succeeded) return "ok";
  if (WIFSIGNALED(wait_status)) return format("signal {}", WTERMSIG(wait_status));
  return format("exit {}", WEXITSTATUS(wait_status));
}

}  // namespace

Runner::Runner(Work work, Inbox& inbox, Recorder& recorder, RunnerHooks hooks)
    : work_(std::move(work)),
      inbox_(inbox),
      recorder_(recorder),
      hooks_(std::move(hooks)),
      result_{work_.tally} {}

bool Runner::needs_lease(const ListedCommand& command) const {
  const plan::Request request = request_for(command, work_.plan.spec.request);
  return request.gpu_count > 0 || request.cpu_count;
}

bool Runner::may_start(const ListedCommand& command) const {
  if (command.awaits_earlier && !tries_.empty()) return false;
  std::size_t without_lease = 0;
  for (const Try& other : tries_) {
    if (!other.has_lease || other.task.command.holds_up_later) return false;
    if (!needs_lease(other.task.command)) ++without_lease;
  }
  return needs_lease(command) || without_lease < work_.plan.most_without_lease;
}

bool Runner::is_stopping() const { return inbox_.must_stop() || result_.ended_by_line || result_.problem; }

run::JobSpec Runner::spec_for(const ListedCommand& command) const {
  run::JobSpec spec = work_.plan.spec;
  spec.id = inbox_.id();
  spec.terms = inbox_.terms();
  if (command.line == 0) return spec;

  spec.sweep = ledger::SweepPart{inbox_.id(), command.line};
  spec.id = spec.sweep->job_id();
  spec.command = {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", launch::kRunScriptVariable,
                  work_.name};
  spec.script = work_.commands.script_of(command);
  spec.request = request_for(command, spec.request);
  spec.must_finish = true;
  spec.program = command.program();
  return spec;
}

void Runner::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const sys::Error& error) {
    if (!result_.problem) result_.problem = error.what();
  }
}

void Runner::note(const ListedCommand& command, Status status) {
  status.line = command.line;
  status.key = command.key;
  recorder_.note(std::move(status));
}

void Runner::start(Task task) {
  const ListedCommand& command = task.command;
  // For the end of each command that is under way, and for all of this one.
  recorder_.make_room(tries_.size() + 3);
  // Its log and its output are about to say something else than an earlier success.
  if (task.tries == 0 && command.line > 0) note(command, {State::waiting});
  const sys::Fd log = recorder_.open_log(command);

  AttemptSetup setup{spec_for(command), log.get(), recorder_.locks(), hooks_.child};
  if (command.line == 0) {
    setup.note_without_runner = [this, tries = task.tries + 1](Status status) {
      status.tries = tries;
      recorder_.note_without_runner(std::move(status));
    };
  }
  if (command.line > 0) inbox_.forget_cancellation(command.line);
  Attempt attempt(setup, inbox_);
  tries_.push_back({std::move(task), std::move(attempt)});
}

void Runner::start_next() {
  if (next_.empty()) {
    if (auto command = work_.commands.read(position_)) next_.push_back({std::move(*command)});
  }
  if (next_.empty() || is_stopping() || !may_start(next_.front().command)) return;
  guarded([&] { start(std::move(next_.front())); });
  next_.pop_front();
}

void Runner::follow(Try& each) {
  each.attempt.catch_up();
  if (each.attempt.has_queued()) result_.tally.has_queued = true;
  if (each.has_lease || !each.attempt.started()) return;

  each.has_lease = true;
  refusals_in_a_row_ = 0;
  if (!result_.tally.first_start) result_.tally.first_start = sys::Clock::now();
  const Status running{
      .state = State::running, .started = each.attempt.started(), .tries = each.task.tries + 1};
  guarded([&] { note(each.task.command, running); });
}

// If the host has changed so that no command can start, the rest must not all fail within seconds.
void Runner::count_refusal(const Status& result) {
  constexpr int kMostRefusals = 3;
  const bool is_refusal =
      !result.started && result.exit_code == run::exit_code(sys::Error::Kind::failure, true);
  if (is_refusal) ++refusals_in_a_row_;
  if (refusals_in_a_row_ == kMostRefusals && !result_.problem)
    result_.problem = format("could not start {} commands in a row: {}", kMostRefusals, result.cause);
}

void Runner::retry(const Task& task, const Status& result) {
  recorder_.end_log(task.command, result, format("; trying again, {} of {}", result.tries, work_.retries));
  guarded([&] {
    note(task.command, {.cause = "to be tried again after " + result.cause, .tries = result.tries});
  });
  next_.push_front({task.command, result.tries});
  next_.front().command.awaits_earlier = false;
}

void Runner::finish(const Try& ended, const Status& result) {
  const ListedCommand& command = ended.task.command;
  if (command.line > 0) {
    recorder_.end_log(command, result);
    guarded([&] { note(command, result); });
  }
  count_refusal(result);

  const CommandResult told{result, name_result(result, ended.attempt.wait_status()),
                           recorder_.log_of(command)};
  if (result.state == State::succeeded) {
    ++result_.tally.succeeded;
  } else {
    ++result_.tally.failed;
    if (result_.first_failures.size() < kMostListedFailures) result_.first_failures.push_back(told);
  }
  hooks_.on_result(result_.tally, told);
}

void Runner::end(const Try& ended) {
  const Task& task = ended.task;
  Status result = ended.attempt.result(inbox_.cancellation(task.command.line));
  result.line = task.command.line;
  result.tries = task.tries + 1;

  TryEnd facts{.state = result.state,
               .has_started = ended.has_lease,
               .retries_left = work_.retries - task.tries,
               .failure_ends_sweep = task.command.failure_ends_sweep,
               .is_withdrawn = ended.attempt.is_withdrawn(),
               .is_stopping = is_stopping(),
               .is_interrupted = inbox_.interruption().has_value()};
  // The ledger is read only where it matters.
  if (next_step(facts) == Step::retry)
    facts.is_id_taken = ledger::find_running_job(ended.attempt.id()).has_value();

  switch (next_step(facts)) {
    case Step::finish_and_stop:
      result_.ended_by_line = task.command.line;
      return finish(ended, result);
    case Step::finish:
      return finish(ended, result);
    case Step::retry:
      return retry(task, result);
    case Step::put_back:
      return next_.push_back(task);
    case Step::forget:
      return;
  }
}

void Runner::take_back_failures() {
  for (const std::size_t line : inbox_.take_reruns()) {
    std::vector<Task> tasks;
    guarded([&] {
      hooks_.take_back(line).for_each([&](const ListedCommand& command) { tasks.push_back({command}); });
    });
    for (Task& task : tasks) {
      const std::size_t its_line = task.command.line;
      task.command.awaits_earlier = false;
      std::erase_if(result_.first_failures,
                    [&](const CommandResult& each) { return each.status.line == its_line; });
      if (result_.ended_by_line == its_line) result_.ended_by_line.reset();
      --result_.tally.failed;
    }
    next_.insert(next_.begin(), tasks.begin(), tasks.end());
  }
}

void Runner::show() {
  Tally& tally = result_.tally;
  tally.running = std::ranges::count_if(tries_, &Try::has_lease);
  guarded([&] { inbox_.names().show(tally.counts()); });
  if (hooks_.on_change) hooks_.on_change(tally);
}

void Runner::wait() {
  sys::Poll poll;
  for (const Try& each : tries_) poll.on(each.attempt.fd());
  if (hooks_.ticks) poll.until(sys::from_now(1s));
  for (const sys::Signal signal : inbox_.wait(std::move(poll))) {
    for (const Try& each : tries_) {
      // The terminal has signalled the commands itself, except one that was started just after.
      if (!signal.is_from_keyboard() || !each.has_lease) each.attempt.signal(signal.number);
    }
  }
}

RunnerResult Runner::run() {
  // Reading a long list has taken much memory, which each fork would have to copy.
  malloc_trim(0);
  work_.commands.keep_from_children();
  while (true) {
    take_back_failures();
    start_next();
    show();
    if (tries_.empty()) return result_;
    if (is_stopping() && !inbox_.interruption()) {
      for (Try& each : tries_) each.attempt.withdraw();
    }

    wait();
    for (Try& each : tries_) follow(each);
    tries_.remove_if([&](const Try& each) {
      const bool is_over = each.attempt.is_over();
      if (is_over) end(each);
      return is_over;
    });
  }
}

}  // namespace gpuden::batch
