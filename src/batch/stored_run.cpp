#include "batch/stored_run.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/on_end.hpp"
#include "batch/prerequisites.hpp"
#include "batch/stored_work.hpp"
#include "ledger/find.hpp"
#include "run/exit.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

// The runner takes its name in the ledger, claims the run, and only then makes the job visible. It writes the
// result before it lets the name go. So whenever it is killed, the job is absent, lives or is lost, and only
// a command that has really ended well is ever stored as a success.
namespace gpuden::batch {
namespace {

using config::ListedCommand;
using store::State;
using store::Status;

// Those who wait for the job are kept this long for its --on-end command.
constexpr sys::Duration kWaitForOnEnd = 5s;

void enter_surroundings(const store::Description& description) {
  sys::set_process_title(ledger::runner_title(description.id));
  if (chdir(description.folder.c_str()) != 0)
    sys::throw_errno("enter the job's working folder " + description.folder);
  umask(description.umask);
}

// It has had SIGTERM inside another job.
void explain_nested_end(Status& result, const std::string& within) {
  const auto outer =
      ledger::find_running_job(sys::lookup(sys::current_environment(), "GPUDEN_JOB").value_or(""));
  if (outer && sys::passed(outer->end())) {
    result.state = State::timed_out;
    result.cause = "the time limit of " + within;
  } else if (result.cause.ends_with("as at a shutdown")) {
    result.cause = format("it got a signal to end, as when {} ends", within);
  }
}

class StoredRun {
 public:
  StoredRun(Assignment assignment, store::Description description, const StoredRunHooks& hooks,
            Receipt& receipt)
      : assignment_(std::move(assignment)),
        job_{.folder = assignment_.folder, .description = std::move(description)},
        hooks_(hooks),
        receipt_(receipt),
        inbox_(std::make_unique<Inbox>(job_.id(), job_.description.options.terms, assignment_.within)),
        recorder_(job_.id()) {
    // Whoever asks after the job wakes a runner that has been stopped.
    sys::continue_on_event(inbox_->names().name());
  }

  void run() {
    const std::optional<state::SubmittedJob> before = claim();
    Status result;
    try {
      const sys::Fd log = recorder_.open_log({});
      dup2(log.get(), STDOUT_FILENO);
      dup2(log.get(), STDERR_FILENO);
      result = run_to_result(before);
    } catch (const std::exception& error) {
      result = {State::failed, is_sweep() ? 1 : run::exit_code(error, true), error.what()};
    }
    finish(std::move(result));
  }

 private:
  [[nodiscard]] bool is_sweep() const { return job_.description.sweep.has_value(); }
  [[nodiscard]] const store::Extras& extras() const { return job_.description.extras; }

  [[nodiscard]] bool is_restored() const { return assignment_.selection.kind == Selection::Kind::restored; }

  // Returns the job as its last run has left it.
  std::optional<state::SubmittedJob> claim() {
    std::optional<state::SubmittedJob> before;
    if (assignment_.run > 1) {
      before = job_;
      before->run = assignment_.run - 1;
      before->status = job_.folder.read_last_run().status;
      if (!store::is_final(before->status.state)) before->status.state = State::lost;
    }
    job_.folder = recorder_.claim(job_.folder, assignment_.run, first_status(before));
    job_.run = assignment_.run;
    return before;
  }

  // A restored job has in it all that it brings along, in case the host reboots again at once.
  [[nodiscard]] Status first_status(const std::optional<state::SubmittedJob>& before) const {
    Status first;
    if (const Strings earlier = extras().prerequisites(); !earlier.empty())
      first = {.state = State::blocked, .cause = "after " + sys::join(earlier, ", ")};
    const bool is_where_submitted = state::name_own_sandbox() == job_.description.sandbox;
    first.comes_back = assignment_.within.empty() && is_where_submitted;
    if (!before || !is_restored()) return first;

    const Progress progress = progress_after_reboot(before->status);
    first.tries = is_sweep() ? 0 : progress.tries;
    first.restarts = is_sweep() ? 0 : progress.restarts;
    first.queued = before->status.queued;
    first.limit = before->status.limit;
    first.is_held = before->status.is_held;
    return first;
  }

  config::CommandList take_back(std::size_t line) {
    const Selection selection{line == 0 ? Selection::Kind::failed : Selection::Kind::lines, {line}};
    config::CommandList commands = select(selection, job_, state::SweepProgress(job_));
    // So that a full disk stops all of these short lines or none.
    constexpr std::size_t kShortLinesInOne = 8;
    recorder_.make_room(commands.size() / kShortLinesInOne + 1);
    commands.for_each([&](const ListedCommand& command) { recorder_.note({.line = command.line}); });
    return commands;
  }

  [[nodiscard]] Status stopped() const {
    if (const auto cancellation = inbox_->cancellation())
      return {State::cancelled, std::nullopt, *cancellation};
    return {State::lost, std::nullopt,
            format("its runner got signal {}, as at a shutdown", inbox_->interruption().value_or(0))};
  }

  // A job that is refused before it has queued is its submitter's error. A sweep's refused command is not.
  void give_receipt(const Tally& tally) {
    const bool has_arrived = tally.has_queued || (is_sweep() && tally.failed > 0);
    if (has_arrived) receipt_.give({recorder_.has_job_started() ? State::running : State::waiting});
  }

  [[nodiscard]] Status conclude_sweep(const RunnerResult& result) const {
    const Tally& tally = result.tally;
    const std::string failures = format("{} of {} did not succeed", tally.total - tally.succeeded,
                                        sys::counted(tally.total, "command"));
    Status status{State::failed, 1, result.problem.value_or(failures)};
    if (inbox_->must_stop()) status = stopped();
    if (result.is_success()) status = {State::succeeded, 0};
    if (result.is_success() && tally.succeeded < tally.total)
      status.cause = format("line {} has ended the script", result.ended_by_line.value_or(0));
    if (!inbox_->interruption()) status.counts = tally.counts();
    if (recorder_.has_seen_code() || job_.run > 1) state::SweepProgress(job_).describe_code(status);
    return status;
  }

  Status run_to_result(const std::optional<state::SubmittedJob>& before) {
    Work work = gather_work(job_, before, assignment_.selection, recorder_);
    if (before && is_restored()) {
      if (const auto limit = before->status.limit) inbox_->set_limit(*limit);
      inbox_->set_held(before->status.is_held);
      hooks_.child.listener.notice("the host has rebooted, and the job waits again");
    }
    if (is_sweep()) {
      inbox_->names().show_as_sweep(
          {.id = job_.id(), .user = geteuid(), .program = extras().name.value_or("")});
      inbox_->names().show(work.tally.counts());
      inbox_->accept_reruns(true);
    }
    if (!extras().prerequisites().empty()) {
      const auto failure = await_prerequisites(extras(), *inbox_, [&] {
        if (inbox_->take_news())
          recorder_.note_change(std::nullopt, inbox_->terms().limit, inbox_->is_held());
        inbox_->confirm_hold();
        receipt_.give({State::blocked});
      });
      if (inbox_->must_stop()) return stopped();
      if (failure) return {State::skipped, std::nullopt, *failure};
      recorder_.note({State::waiting});
    }

    std::optional<Status> own_result;
    RunnerHooks hooks{
        .child = hooks_.child,
        .on_result = [&](const Tally&, const CommandResult& result) { own_result = result.status; },
        .on_change = std::bind_front(&StoredRun::give_receipt, this),
        .take_back = std::bind_front(&StoredRun::take_back, this)};
    hooks.child.on_start = [this] { receipt_.drop(); };
    if (is_sweep()) {
      host::LiveMachine machine;
      work.plan = plan_sweep(state::observe_host(machine), work.plan.spec);
      hooks.on_result = hooks_.on_result;
    }
    const RunnerResult result = Runner(std::move(work), *inbox_, recorder_, std::move(hooks)).run();

    if (is_sweep()) {
      hooks_.on_sweeps_end(result, recorder_.logs());
      return conclude_sweep(result);
    }
    if (own_result) return *own_result;
    if (inbox_->must_stop()) return stopped();
    throw sys::Error(result.problem.value_or("it has no result"));
  }

  // Some file systems need new space even to overwrite. To give up would lose the result.
  void store_result(const Status& result) {
    for (const sys::Time give_up = sys::from_now(24h); !sys::passed(give_up);) {
      try {
        recorder_.note(result);
        return recorder_.flush();
      } catch (const sys::Error&) {
        receipt_.give(result);
        if (!inbox_ || inbox_->must_stop()) return;
        inbox_->wait_until(sys::from_now(2s));
      }
    }
  }

  void run_on_end(const std::string& command, Status result) {
    const pid_t child = start_on_end(command, job_.description, job_.folder, result, inbox_->caller());
    result.awaits_on_end = false;
    int status = 1;
    const sys::Time give_up = sys::from_now(kWaitForOnEnd);
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
      inbox_->wait_until(give_up);
      if (!sys::passed(give_up)) continue;
      inbox_.reset();
      waitpid(child, &status, 0);
      break;
    }
    if (status != 0)
      result.cause +=
          format("{}--on-end failed; see on-end.log beside the log", result.cause.empty() ? "" : "; ");
    store_result(result);
  }

  void finish(Status result) {
    inbox_->accept_reruns(false);
    if (result.state == State::lost && !assignment_.within.empty())
      explain_nested_end(result, assignment_.within);
    const auto is_shutdown = result.state == State::lost ? sys::is_shutting_down() : false;
    if (is_shutdown == false) recorder_.give_up_coming_back();
    result = recorder_.complete(std::move(result));
    result.ended = sys::seconds_since_1970();
    const bool goes_on_after_boot = is_shutdown == true && state::would_come_back(job_.description, result);
    const auto on_end = goes_on_after_boot ? std::nullopt : extras().on_end;
    result.awaits_on_end = on_end.has_value();
    recorder_.end_log({}, result);
    store_result(result);
    receipt_.give(result);
    if (on_end) run_on_end(*on_end, result);
  }

  Assignment assignment_;
  state::SubmittedJob job_;
  const StoredRunHooks& hooks_;
  Receipt& receipt_;
  std::unique_ptr<Inbox> inbox_;
  Recorder recorder_;
};

}  // namespace

void run_stored_job(Assignment assignment, const StoredRunHooks& hooks) {
  Receipt receipt;
  try {
    store::Description description = assignment.folder.read_description(store::Reading::without_environment);
    enter_surroundings(description);
    StoredRun(std::move(assignment), std::move(description), hooks, receipt).run();
  } catch (const std::exception& error) {
    receipt.give({State::failed, run::exit_code(error, true), error.what()});
  }
}

}  // namespace gpuden::batch
