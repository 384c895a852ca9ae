#include "batch/sweep.hpp"

#include <malloc.h>
#include <sys/wait.h>

#include "launch/command.hpp"
#include "run/exit.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using store::State;

constexpr std::size_t kMostListedFailures = 10;

std::string name_result(const store::Status& result, int wait_status) {
  if (result.state == State::succeeded) return "ok";
  if (WIFSIGNALED(wait_status)) return format("signal {}", WTERMSIG(wait_status));
  return format("exit {}", WEXITSTATUS(wait_status));
}

}  // namespace

Sweep::Sweep(SweepWork work, history::SweepLog& log, Runner& runner, SweepHooks hooks)
    : work_(std::move(work)),
      log_(log),
      runner_(runner),
      hooks_(std::move(hooks)),
      result_{.tally = work_.tally} {}

bool Sweep::needs_lease(const config::ListedCommand& command) const {
  const plan::Request request = request_for(command, work_.plan.spec.request);
  return request.gpu_count > 0 || request.cpu_count;
}

bool Sweep::may_start(const config::ListedCommand& command) const {
  if (command.awaits_earlier && !started_.empty()) return false;
  std::size_t without_lease = 0;
  for (const Started& other : started_) {
    if (!other.has_lease || other.task.command.holds_up_later) return false;
    if (!needs_lease(other.task.command)) ++without_lease;
  }
  return needs_lease(command) || without_lease < work_.plan.most_without_lease;
}

bool Sweep::is_stopping() const { return runner_.must_stop() || result_.ended_by_line || result_.problem; }

run::JobSpec Sweep::spec_for(const config::ListedCommand& command) const {
  run::JobSpec spec = work_.plan.spec;
  spec.sweep = ledger::SweepPart{runner_.id(), command.line};
  spec.id = spec.sweep->job_id();
  spec.command = {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", launch::kRunScriptVariable,
                  work_.name};
  spec.script = work_.commands.script_of(command);
  spec.request = request_for(command, spec.request);
  spec.terms.limit = runner_.time_limit();
  spec.must_finish = true;
  spec.program = command.program();
  return spec;
}

void Sweep::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const sys::Error& error) {
    if (!result_.problem) result_.problem = error.what();
  }
}

void Sweep::note_progress(const Task& task, store::Status status) {
  status.line = task.command.line;
  status.tries = task.tries;
  if (hooks_.progress != nullptr) guarded([&] { hooks_.progress->add(std::move(status)); });
}

void Sweep::start(Task task) {
  // For the start and the end of each command that is under way.
  if (hooks_.progress != nullptr) hooks_.progress->make_room(started_.size() + 2);
  // Its log is about to say something else than an earlier success.
  log_.note(task.command, "started");
  const sys::Fd log = log_.open_log(task.command);
  ++task.tries;
  runner_.forget_cancellation(task.command.line);
  Attempt attempt({.spec = spec_for(task.command), .log = log.get(), .locks = {log_.lock()}}, runner_);
  started_.push_back({std::move(task), std::move(attempt)});
}

void Sweep::start_next() {
  if (next_.empty()) {
    if (auto command = work_.commands.read(position_)) next_.push_back({std::move(*command)});
  }
  if (next_.empty() || is_stopping() || !may_start(next_.front().command)) return;
  guarded([&] { start(std::move(next_.front())); });
  next_.pop_front();
}

void Sweep::withdraw_waiting_command() {
  for (Started& each : started_) {
    if (!each.has_lease && !std::exchange(each.is_withdrawn, true)) each.attempt.signal(SIGTERM);
  }
}

// If the host has changed so that no command can start, the rest must not all fail within seconds.
void Sweep::note_refusal(const store::Status& result) {
  constexpr int kMostRefusals = 3;
  const bool is_refusal =
      !result.started && result.exit_code == run::exit_code(sys::Error::Kind::failure, true);
  if (is_refusal) ++refusals_in_a_row_;
  if (refusals_in_a_row_ == kMostRefusals && !result_.problem)
    result_.problem = format("could not start {} commands in a row: {}", kMostRefusals, result.cause);
}

void Sweep::note_end(const Started& ended) {
  const config::ListedCommand& command = ended.task.command;
  store::Status status = ended.attempt.result(runner_.cancellation(command.line));
  const CommandResult result{.line = command.line,
                             .is_success = status.state == State::succeeded,
                             .text = name_result(status, ended.attempt.wait_status()),
                             .cause = status.cause,
                             .log = history::log_path(log_.folder(), command)};
  // In the foreground, the log of a success ends with its own last line, which scripts may look at.
  if (!result.is_success || hooks_.progress != nullptr)
    history::append_to_log(result.log,
                           describe_end(ledger::SweepPart{runner_.id(), command.line}.label(), status));
  const bool tries_again =
      ended.task.tries <= work_.retries && !is_stopping() && ended.attempt.is_worth_another_try(status);
  note_progress(ended.task,
                tries_again ? store::Status{.cause = "to be tried again after " + status.cause} : status);
  guarded([&] { log_.note(command, result.text); });
  note_refusal(status);
  if (tries_again) {
    next_.push_front(ended.task);
    next_.front().command.awaits_earlier = false;
    return;
  }
  ++(result.is_success ? result_.tally.succeeded : result_.tally.failed);
  if (!result.is_success && result_.first_failures.size() < kMostListedFailures)
    result_.first_failures.push_back(result);
  if (!result.is_success && command.failure_ends_sweep && !is_stopping())
    result_.ended_by_line = command.line;
  hooks_.on_result(result_.tally, result);
}

void Sweep::follow(Started& each) {
  each.attempt.catch_up();
  has_arrived_ = has_arrived_ || each.attempt.has_arrived();
  if (each.has_lease || !each.attempt.started()) return;
  each.has_lease = true;
  refusals_in_a_row_ = 0;
  if (!result_.tally.first_start) result_.tally.first_start = sys::Clock::now();
  note_progress(each.task, {.state = State::running, .started = each.attempt.started()});
}

void Sweep::take_back_failures() {
  for (const std::size_t line : runner_.take_reruns()) {
    std::vector<config::ListedCommand> commands;
    guarded([&] { commands = hooks_.take_back(line); });
    for (auto command = commands.rbegin(); command != commands.rend(); ++command) {
      command->awaits_earlier = false;
      std::erase_if(result_.first_failures,
                    [&](const CommandResult& each) { return each.line == command->line; });
      if (result_.ended_by_line == command->line) result_.ended_by_line.reset();
      next_.push_front({std::move(*command)});
      --result_.tally.failed;
    }
  }
}

void Sweep::pass_on(sys::Signal signal) {
  const bool is_from_keyboard = signal.sender == 0 && signal.number != SIGHUP;
  for (const Started& each : started_) {
    // The terminal has signalled the commands itself, except one that was started just after.
    if (!is_from_keyboard || !each.has_lease) each.attempt.signal(signal.number);
  }
}

void Sweep::show() {
  Tally& tally = result_.tally;
  tally.running =
      std::count_if(started_.begin(), started_.end(), [](const Started& each) { return each.has_lease; });
  guarded([&] { runner_.presence().show(tally.counts()); });
  if (hooks_.on_progress) hooks_.on_progress(tally);
  if (hooks_.on_arrival && has_arrived_) guarded([&] { hooks_.on_arrival(tally); });
}

SweepResult Sweep::run() {
  // Reading a long list has taken much memory, which each fork would have to copy.
  malloc_trim(0);
  work_.commands.keep_from_children();
  while (true) {
    take_back_failures();
    start_next();
    if (is_stopping() && !runner_.interruption()) withdraw_waiting_command();
    show();
    if (started_.empty()) return result_;

    std::vector<pollfd> fds;
    for (const Started& each : started_) fds.push_back(sys::readable(each.attempt.fd()));
    const auto next_progress =
        hooks_.on_progress ? sys::Deadline(sys::Clock::now() + std::chrono::seconds(1)) : std::nullopt;
    for (const sys::Signal signal : runner_.wait(std::move(fds), next_progress)) pass_on(signal);
    for (Started& each : started_) follow(each);
    started_.remove_if([&](const Started& each) {
      if (!each.attempt.is_over()) return false;
      // One that ends well after our signal may only have saved its state.
      const bool has_not_run = each.is_withdrawn && !each.has_lease;
      if (!runner_.interruption() && !has_not_run) note_end(each);
      if (has_not_run && result_.ended_by_line) next_.push_back({each.task.command});
      return true;
    });
  }
}

}  // namespace gpuden::batch
