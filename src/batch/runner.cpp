#include "batch/runner.hpp"

#include <malloc.h>
#include <sys/wait.h>

#include "launch/command.hpp"
#include "launch/named_script.hpp"
#include "ledger/find.hpp"
#include "ledger/listing.hpp"
#include "run/exit.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::batch {
namespace {

using config::ListedCommand;
using store::State;
using store::Status;

constexpr std::size_t kMostListedFailures = 10;

constexpr sys::Duration kGraceToSave = 2min;
// Bash goes on after a round that has failed, and so do we. But the loop has then not succeeded.
constexpr const char* kNoteFailedRounds =
    R"(trap 'gpuden_code=$?; case $BASH_COMMAND in "(("*|"let "*) ;; *) gpuden_failure=$gpuden_code;; esac' ERR; )";

bool may_be_from_shutdown(const Status& result) {
  return result.state == State::lost || result.exit_code == 128 + SIGTERM;
}

// A shutdown ends one user's jobs before another's. A job that started on their GPUs would be lost, where it
// could have come back. The question takes a moment, which a sweep of short commands is spared.
bool has_turn_by_shutdown(sys::Time arrival) {
  return sys::passed(arrival + 1s) && sys::is_shutting_down() == true;
}

// A promotion may have changed it.
sys::Deadline find_ticket(const std::string& id) {
  for (const ledger::ListedWaitingJob& waiter : ledger::list_ledger().waiting) {
    if (waiter.job.info.id == id) return waiter.job.ticket;
  }
  return std::nullopt;
}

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
  if (const auto most = work_.extras.most_at_once; most && std::ssize(tries_) >= *most) return false;
  std::size_t without_lease = 0;
  for (const Try& other : tries_) {
    if (!other.has_lease || other.task.command.holds_up_later || other.end_of_pause) return false;
    if (!needs_lease(other.task.command)) ++without_lease;
  }
  return needs_lease(command) || without_lease < work_.plan.most_without_lease;
}

bool Runner::is_stopping() const { return inbox_.must_stop() || result_.ended_by_line || result_.problem; }

run::JobSpec Runner::spec_for(const ListedCommand& command) const {
  run::JobSpec spec = work_.plan.spec;
  spec.id = inbox_.id();
  spec.terms = inbox_.terms();
  if (work_.extras.resumable) spec.terms.grace = spec.terms.grace.value_or(kGraceToSave);
  spec.is_resumable = work_.extras.resumable;
  spec.is_held = inbox_.is_held();
  spec.is_detached = recorder_.is_stored();
  spec.has_own_group = true;
  if (command.line == 0) return spec;

  spec.sweep = ledger::SweepPart{inbox_.id(), command.line};
  spec.id = spec.sweep->job_id();
  spec.command = {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", launch::kRunScriptVariable,
                  work_.name};
  spec.script = launch::supply_bash_source(work_.commands.setup_of(command) +
                                           (command.is_loop ? kNoteFailedRounds : "") + command.text);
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

void Runner::note(const Task& task, Status status) {
  status.line = task.command.line;
  status.key = task.command.key;
  status.tries = std::max(status.tries, task.progress.tries);
  status.restarts = task.progress.restarts;
  recorder_.note(std::move(status));
}

void Runner::start(Task task) {
  const ListedCommand& command = task.command;
  const sys::Time arrival = task.ticket.value_or(sys::Clock::now());
  // For the end of each command that is under way, and for all of this one.
  recorder_.make_room(tries_.size() + 4);
  // Its log and its output are about to say something else than an earlier success.
  note(task, {.cause = task.cause, .queued = sys::to_exact_date(arrival)});

  AttemptSetup setup{.spec = spec_for(command),
                     .folder = work_.folder,
                     .input = work_.input,
                     .check_copies = work_.check_copies,
                     .restarts = task.progress.restarts,
                     .watches_scripts_end = command.may_end_script,
                     .awaits_record = recorder_.is_stored(),
                     .locks = recorder_.locks(),
                     .hooks = hooks_.child};
  setup.spec.ticket = arrival;
  // Its patience was for the first start.
  if (task.ticket || task.progress.restarts > 0 || inbox_.is_held()) setup.spec.longest_wait.reset();
  if (command.line == 0) {
    setup.note_without_runner = [this, tries = task.progress.tries + 1](Status status) {
      status.tries = tries;
      recorder_.note_without_runner(std::move(status));
    };
  }
  if (command.line > 0) inbox_.forget_cancellation(command.line);
  Attempt attempt(setup, inbox_, recorder_.open_log(command));
  // A stored job has no terminal that could stop it, so nobody means its runner to sleep through its end.
  if (recorder_.is_stored()) sys::continue_on_event(attempt.fd());
  tries_.push_back({std::move(task), std::move(attempt), arrival, inbox_.is_held()});
}

void Runner::start_next() {
  if (auto command = next_.empty() ? work_.commands.read(position_) : std::nullopt) {
    const auto earlier = work_.earlier.extract(command->line);
    next_.push_back({std::move(*command), earlier ? earlier.mapped() : Progress{},
                     std::exchange(work_.ticket, std::nullopt)});
  }
  if (next_.empty() || is_stopping() || !may_start(next_.front().command)) return;

  const ListedCommand& command = next_.front().command;
  if (command.needs_earlier_success && failed_since_wait_) {
    result_.ended_by_line = failed_since_wait_;
    return;
  }
  if (command.awaits_earlier) failed_since_wait_.reset();
  guarded([&] { start(std::move(next_.front())); });
  next_.pop_front();
}

void Runner::follow(Try& each) {
  each.attempt.catch_up();
  if (sys::passed(each.end_of_pause)) each.end_of_pause.reset();
  const auto hindrance = each.attempt.take_hindrance();
  if (hindrance && !hindrance->empty()) guarded([&] { note(each.task, {.cause = *hindrance}); });
  if (each.attempt.has_queued()) result_.tally.has_queued = true;
  const auto& start = each.attempt.start();
  if (each.has_lease || !start || inbox_.interruption()) return;
  if (recorder_.is_stored() && has_turn_by_shutdown(each.arrival)) {
    inbox_.interrupt(SIGTERM);
    return each.attempt.signal(SIGTERM);
  }

  each.has_lease = true;
  refusals_in_a_row_ = 0;
  if (const int pause = each.task.command.pause)
    each.end_of_pause = sys::from_now(std::chrono::seconds(pause));
  if (!result_.tally.first_start) result_.tally.first_start = sys::Clock::now();
  Status running = *start;
  running.tries = each.task.progress.tries + 1;
  guarded([&] {
    note(each.task, running);
    recorder_.flush();
  });
  if (recorder_.is_stored()) each.attempt.let_start();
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

void Runner::requeue(Task task, const Status& result, const std::string& why, const std::string& cause) {
  recorder_.end_log(task.command, result, why);
  task.progress.tries = result.tries;
  task.command.awaits_earlier = false;
  task.command.needs_earlier_success = false;
  task.cause = cause;
  guarded([&] { note(task, {.cause = cause}); });
  next_.push_front(std::move(task));
}

void Runner::finish(const Try& ended, const Status& result) {
  const ListedCommand& command = ended.task.command;
  if (command.line > 0) {
    recorder_.end_log(command, result);
    guarded([&] { note(ended.task, result); });
  }
  count_refusal(result);

  const CommandResult told{result, name_result(result, ended.attempt.wait_status()),
                           recorder_.log_of(command)};
  if (result.state == State::succeeded) {
    ++result_.tally.succeeded;
  } else {
    ++result_.tally.failed;
    if (!command.holds_up_later) failed_since_wait_ = command.line;
    if (result_.first_failures.size() < kMostListedFailures) result_.first_failures.push_back(told);
  }
  hooks_.on_result(result_.tally, told);
}

TryEnd Runner::judge(const Try& ended, const Status& result) const {
  constexpr int kMostKills = 3;
  const Task& task = ended.task;
  const Progress& progress = task.progress;
  const int status = ended.attempt.wait_status();
  const bool was_killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL && result.state == State::lost;
  // Then bash has applied `set -e` itself.
  const bool has_shell_decided = task.command.may_end_script && ended.has_lease &&
                                 (result.state == State::succeeded || result.state == State::failed);
  const bool may_outlast_limit = work_.extras.resumable && has_reached_time_limit(result) &&
                                 progress.restarts - task.times_given_way < kMostRestarts;
  TryEnd facts{.state = result.state,
               .has_started = ended.has_lease,
               .retries_left = work_.extras.retries - (progress.tries - progress.restarts),
               .may_restart = has_given_way(result) || may_outlast_limit,
               .was_killed_waiting = was_killed && !ended.has_lease && task.kills < kMostKills,
               .failure_ends_sweep = task.command.failure_ends_sweep && !has_shell_decided,
               .has_exited_script = has_shell_decided && ended.attempt.has_exited_early(),
               .is_to_rejoin = ended.is_to_rejoin,
               .is_withdrawn = ended.attempt.is_withdrawn(),
               .is_stopping = is_stopping(),
               .is_interrupted = inbox_.interruption().has_value()};
  // The ledger is read only where it matters.
  if (next_step(facts) == Step::retry || next_step(facts) == Step::restart)
    facts.is_id_taken = ledger::find_running_job(ended.attempt.id()).has_value();
  return facts;
}

void Runner::end(Try& ended) {
  Task& task = ended.task;
  Status result = ended.attempt.conclude(inbox_.cancellation(task.command.line));
  result.line = task.command.line;
  const bool has_only_waited = !ended.has_lease && result.state == State::lost;
  result.tries = task.progress.tries + (has_only_waited ? 0 : 1);
  result.restarts = task.progress.restarts;
  if (result.usage) {
    task.usage += *result.usage;
    result.usage = task.usage;
  }
  if (!is_stopping() && may_be_from_shutdown(result) && sys::is_shutting_down() == true)
    inbox_.interrupt(SIGTERM);

  switch (next_step(judge(ended, result))) {
    case Step::finish_and_stop:
      result_.ended_by_line = task.command.line;
      result.ends_script = position_ < work_.commands.end() || !next_.empty();
      return finish(ended, result);
    case Step::finish:
      return finish(ended, result);
    case Step::retry:
      task.ticket.reset();
      return requeue(task, result,
                     format("; trying again, {} of {}", result.tries - result.restarts, work_.extras.retries),
                     "to be tried again after " + result.cause);
    case Step::restart:
      ++task.progress.restarts;
      // One that has given way keeps its place among its user's jobs.
      task.ticket = has_given_way(result) ? sys::Deadline(ended.arrival) : std::nullopt;
      if (has_given_way(result)) ++task.times_given_way;
      return requeue(task, result, "; it is resumable, and waits again", "to go on after " + result.cause);
    case Step::rejoin:
      if (!ended.attempt.is_withdrawn()) ++task.kills;
      task.ticket = ended.arrival;
      return next_.push_front(task);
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
      if (failed_since_wait_ == its_line) failed_since_wait_.reset();
      --result_.tally.failed;
    }
    next_.insert(next_.begin(), tasks.begin(), tasks.end());
  }
}

// A waiting command takes up a hold, or its end, by leaving the queue and coming back with its ticket.
void Runner::apply_hold() {
  bool is_in_force = true;
  for (Try& each : tries_) {
    if (each.has_lease) continue;
    if (each.is_held != inbox_.is_held() && !std::exchange(each.is_to_rejoin, true)) {
      each.arrival = find_ticket(each.attempt.id()).value_or(each.arrival);
      each.attempt.withdraw();
    }
    const bool is_on_its_way = each.task.ticket && !each.attempt.has_queued();
    if (each.is_to_rejoin || is_on_its_way) is_in_force = false;
  }
  if (is_in_force) inbox_.confirm_hold();
}

void Runner::show() {
  if (inbox_.take_news())
    guarded([&] { recorder_.note_change(inbox_.take_ticket(), inbox_.terms().limit, inbox_.is_held()); });
  Tally& tally = result_.tally;
  tally.running = std::ranges::count_if(tries_, &Try::has_lease);
  guarded([&] { inbox_.names().show(tally.counts()); });
  if (hooks_.on_change) hooks_.on_change(tally);
}

void Runner::wait() {
  sys::Poll poll;
  for (const Try& each : tries_) {
    poll.on(each.attempt.fd());
    poll.until(each.end_of_pause);
  }
  if (hooks_.ticks) poll.until(sys::from_now(1s));
  for (const sys::Signal signal : inbox_.wait(std::move(poll))) {
    for (const Try& each : tries_) each.attempt.signal(signal.number);
  }
}

RunnerResult Runner::run() {
  // Reading a long list has taken much memory, which each fork would have to copy.
  malloc_trim(0);
  work_.commands.keep_from_children();
  while (true) {
    take_back_failures();
    start_next();
    apply_hold();
    show();
    if (tries_.empty()) return result_;
    if (is_stopping() && !inbox_.interruption()) {
      for (Try& each : tries_) each.attempt.withdraw();
    }

    wait();
    for (Try& each : tries_) follow(each);
    tries_.remove_if([&](Try& each) {
      const bool is_over = each.attempt.is_over();
      if (is_over) end(each);
      return is_over;
    });
  }
}

}  // namespace gpuden::batch
