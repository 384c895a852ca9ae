#include "batch/stored_run.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/on_end.hpp"
#include "batch/prerequisites.hpp"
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

class StoredRun {
 public:
  StoredRun(Assignment assignment, store::Description description, const StoredRunHooks& hooks,
            Receipt& receipt)
      : assignment_(std::move(assignment)),
        job_{.folder = assignment_.folder, .description = std::move(description)},
        hooks_(hooks),
        receipt_(receipt),
        inbox_(std::make_unique<Inbox>(job_.id(), job_.description.options.terms, assignment_.within)),
        recorder_(job_.id()) {}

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

  // Returns the job as its last run has left it.
  std::optional<state::SubmittedJob> claim() {
    std::optional<state::SubmittedJob> before;
    if (assignment_.run > 1) {
      before = job_;
      before->run = assignment_.run - 1;
      before->status = job_.folder.read_last_run().status;
      if (!store::is_final(before->status.state)) before->status.state = State::lost;
    }
    const Status blocked{.state = State::blocked, .cause = "after " + sys::join(extras().after, ", ")};
    job_.folder = recorder_.claim(job_.folder, assignment_.run, extras().after.empty() ? Status{} : blocked);
    job_.run = assignment_.run;
    return before;
  }

  // A command without a result takes its state from the sweep, which has just changed. So each that stays
  // out gets its state in writing.
  void narrow_to_selection(Work& work, const state::SubmittedJob& before) {
    const state::SweepProgress progress(before);
    ledger::SweepCounts others;
    progress.commands().for_each([&](const ListedCommand& command) {
      const Status status = progress.status_of(command.line);
      const auto written = progress.written_of(command.line);
      if (assignment_.selection.includes(status, before.status.state)) {
        if (written) recorder_.note({.line = command.line});
        return;
      }
      if (!written || !store::is_final(written->state)) recorder_.note(status);
      state::count_command(status, others);
    });
    work.commands = select(assignment_.selection, progress, before.status.state);
    work.tally.succeeded = others.succeeded;
    work.tally.failed = others.failed;
  }

  config::CommandList take_back(std::size_t line) {
    const Selection selection{line == 0 ? Selection::Kind::failed : Selection::Kind::lines, {line}};
    config::CommandList commands = select(selection, state::SweepProgress(job_), State::running);
    // So that a full disk stops all of these short lines or none.
    constexpr std::size_t kShortLinesInOne = 8;
    recorder_.make_room(commands.size() / kShortLinesInOne + 1);
    commands.for_each([&](const ListedCommand& command) { recorder_.note({.line = command.line}); });
    return commands;
  }

  Work gather_work(const std::optional<state::SubmittedJob>& before) {
    const store::Description& description = job_.description;
    Work work{.plan = {{description.options, description.command}}, .retries = extras().retries};
    if (!description.sweep) {
      work.commands.add({});
      work.tally.total = 1;
      return work;
    }

    const store::SweepSource& source = *description.sweep;
    work.name = source.name;
    work.commands = job_.read_commands();
    work.tally.total = work.commands.size();
    if (source.logs) {
      recorder_.keep_logs_in(*source.logs);
    } else {
      recorder_.keep_logs_in_job(job_.folder.logs(source));
    }
    if (before) narrow_to_selection(work, *before);
    inbox_->names().show_as_sweep(
        {.id = job_.id(), .user = geteuid(), .program = extras().name.value_or("")});
    inbox_->names().show(work.tally.counts());
    inbox_->accept_reruns(true);
    return work;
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
    if (tally.succeeded == tally.total) status = {State::succeeded, 0};
    if (!inbox_->interruption()) status.counts = tally.counts();
    return status;
  }

  Status run_to_result(const std::optional<state::SubmittedJob>& before) {
    Work work = gather_work(before);
    if (!extras().after.empty()) {
      const auto failure =
          await_prerequisites(extras().after, *inbox_, [&] { receipt_.give({State::blocked}); });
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
    result = recorder_.complete(std::move(result));
    result.ended = sys::seconds_since_1970();
    result.awaits_on_end = extras().on_end.has_value();
    recorder_.end_log({}, result);
    store_result(result);
    receipt_.give(result);
    if (const auto& command = extras().on_end) run_on_end(*command, result);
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
