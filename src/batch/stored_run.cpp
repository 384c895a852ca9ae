#include "batch/stored_run.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/on_end.hpp"
#include "batch/prerequisites.hpp"
#include "batch/stored_sweep.hpp"
#include "ledger/find.hpp"
#include "run/exit.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/whereabouts.hpp"

// The runner takes its name in the ledger, claims the run, and only then makes the job visible. It writes the
// result before it lets the name go. So whenever it is killed, the job is absent, lives or is lost, and only
// a command that has really ended well is ever stored as a success.
namespace gpuden::batch {
namespace {

using namespace std::chrono_literals;
using store::State;
using store::Status;

// Those who wait for the job are kept this long for its --on-end command.
constexpr sys::Duration kWaitForOnEnd = 5s;

void redirect_output(const std::string& path) {
  const sys::Fd log(open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600));
  if (!log) sys::throw_errno("write " + path);
  dup2(log.get(), STDOUT_FILENO);
  dup2(log.get(), STDERR_FILENO);
}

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
        description_(std::move(description)),
        hooks_(hooks),
        receipt_(receipt),
        spec_(hooks.parse_options(description_.options)),
        runner_(
            std::make_unique<Runner>(description_.id, spec_.terms.limit, assignment_.within, hooks.voice)),
        before_(claim()),
        journal_(journal_path()) {
    runner_->in_child = [&receipt] { receipt.drop(); };
  }

  void run() {
    Status result;
    try {
      redirect_output(assignment_.folder.log());
      result = run_to_result();
    } catch (const std::exception& error) {
      result = {State::failed, description_.sweep ? 1 : run::exit_code(error, true), error.what()};
    }
    finish(std::move(result));
  }

 private:
  [[nodiscard]] std::string journal_path() const { return assignment_.folder.journal(assignment_.run); }
  [[nodiscard]] Status located(Status status) const {
    status.host = sys::host_name();
    status.boot = sys::boot_id();
    status.network = sys::network_namespace();
    if (!status.started && status.state != State::waiting) status.started = started_;
    status.tries = tries_;
    return status;
  }

  // Returns the status of the run before.
  Status claim() {
    Status before = assignment_.run > 1 ? assignment_.folder.read_last_run().status : Status{};
    if (!store::is_final(before.state)) before.state = State::lost;
    const State first = description_.extras.after.empty() ? State::waiting : State::blocked;
    assignment_.folder.claim(
        {assignment_.run,
         located({.state = first,
                  .cause = first == State::blocked ? "after " + sys::join(description_.extras.after, ", ")
                                                   : ""})});
    if (assignment_.run == 1) assignment_.folder.publish(description_.id);
    return before;
  }

  // Each step takes the room for those that follow, so that the result always has some.
  void note(Status status, std::size_t lines_to_come) {
    journal_.make_room(lines_to_come + 1);
    journal_.add(located(std::move(status)));
  }

  void note_start(double time) {
    started_ = time;
    journal_.add(located({State::running}));
  }

  [[nodiscard]] Status stopped() const {
    if (const auto cancellation = runner_->cancellation())
      return {State::cancelled, std::nullopt, *cancellation};
    return {State::lost, std::nullopt,
            format("its runner got signal {}, as at a shutdown", runner_->interruption().value_or(0))};
  }

  Status run_to_result() {
    std::optional<StoredSweep> sweep;
    if (description_.sweep) sweep.emplace(assignment_, description_, before_, *runner_);
    if (!description_.extras.after.empty()) {
      const auto failure =
          await_prerequisites(description_.extras.after, *runner_, [&] { receipt_.give({State::blocked}); });
      if (runner_->must_stop()) return stopped();
      if (failure) return {State::skipped, std::nullopt, *failure};
      note({State::waiting}, kLinesOfATry);
    }
    return sweep ? run_sweep(*sweep) : run_command();
  }

  Status run_sweep(StoredSweep& sweep) {
    const auto on_arrival = [&](const Tally& tally) {
      if (tally.first_start && !started_) note_start(sys::seconds_since_1970());
      receipt_.give({started_ ? State::running : State::waiting});
    };
    const SweepResult result = sweep.run(spec_, {.on_result = hooks_.on_result, .on_arrival = on_arrival});
    hooks_.on_sweeps_end(result, sweep.logs());
    const Tally& tally = result.tally;
    Status status{State::failed, 1,
                  result.problem.value_or(format("{} of {} did not succeed", tally.total - tally.succeeded,
                                                 sys::counted(tally.total, "command")))};
    if (runner_->must_stop()) status = stopped();
    if (tally.succeeded == tally.total) status = {State::succeeded, 0};
    if (!runner_->interruption()) status.counts = tally.counts();
    return status;
  }

  void store_without_runner(Status status) const {
    try {
      if (status.state == State::running) status.started = sys::seconds_since_1970();
      if (store::is_final(status.state)) {
        status.started = assignment_.folder.read_last_run().status.started;
        status.ended = sys::seconds_since_1970();
        history::append_to_log(assignment_.folder.log(), describe_end(description_.id, status));
      }
      store::Journal(journal_path()).add(located(std::move(status)));
    } catch (const sys::Error&) {
      // The job then shows as lost.
    }
  }

  void see_through(Attempt& attempt) {
    for (bool is_withdrawn = false; !attempt.is_over();) {
      for (const sys::Signal signal : runner_->wait({sys::readable(attempt.fd())}, std::nullopt))
        attempt.signal(signal.number);
      attempt.catch_up();
      if (runner_->cancellation() && !attempt.started() && !std::exchange(is_withdrawn, true))
        attempt.signal(SIGTERM);
      try {
        if (const auto time = attempt.started(); time && time != started_) note_start(*time);
      } catch (const sys::Error&) {
        // It runs all the same, and the ledger shows that.
      }
      if (started_ || (attempt.has_arrived() && !attempt.has_result()))
        receipt_.give({started_ ? State::running : State::waiting});
    }
  }

  Status run_command() {
    spec_.id = description_.id;
    spec_.command = description_.command;
    while (true) {
      ++tries_;
      spec_.terms.limit = runner_->time_limit();
      Attempt attempt(
          {.spec = spec_,
           .log = STDERR_FILENO,
           .store_without_runner = [this](const Status& status) { store_without_runner(status); }},
          *runner_);
      see_through(attempt);
      if (runner_->interruption()) return stopped();
      Status result = attempt.result(runner_->cancellation());
      if (tries_ > description_.extras.retries || !attempt.is_worth_another_try(result)) return result;
      history::append_to_log(assignment_.folder.log(),
                             format("{}; trying again, {} of {}", describe_end(description_.id, result),
                                    tries_, description_.extras.retries));
      note({.cause = "to be tried again after " + result.cause}, kLinesOfATry);
    }
  }

  // Some file systems need new space even to overwrite. To give up would lose the result.
  void store_result(const Status& result) {
    for (const sys::Time give_up = sys::Clock::now() + 24h; !sys::passed(give_up);) {
      try {
        journal_.add(result);
        return journal_.flush();
      } catch (const sys::Error&) {
        receipt_.give(result);
        if (!runner_ || runner_->must_stop()) return;
        runner_->wait({}, sys::Clock::now() + 2s);
      }
    }
  }

  void run_on_end(const std::string& command, Status result) {
    const pid_t child = start_on_end(command, description_, assignment_.folder, result, runner_->caller());
    result.awaits_on_end = false;
    int status = 1;
    const sys::Time give_up = sys::Clock::now() + kWaitForOnEnd;
    while (child > 0 && waitpid(child, &status, WNOHANG) == 0) {
      runner_->wait({}, give_up);
      if (!sys::passed(give_up)) continue;
      runner_.reset();
      waitpid(child, &status, 0);
      break;
    }
    if (status != 0)
      result.cause +=
          format("{}--on-end failed; see on-end.log beside the log", result.cause.empty() ? "" : "; ");
    store_result(result);
  }

  void finish(Status result) {
    runner_->accept_reruns(false);
    result = located(std::move(result));
    result.ended = sys::seconds_since_1970();
    result.awaits_on_end = description_.extras.on_end.has_value();
    history::append_to_log(assignment_.folder.log(), describe_end(description_.id, result));
    store_result(result);
    receipt_.give(result);
    if (const auto& command = description_.extras.on_end) run_on_end(*command, result);
  }

  // Its start, its result, and that again after --on-end.
  static constexpr std::size_t kLinesOfATry = 3;

  Assignment assignment_;
  store::Description description_;
  const StoredRunHooks& hooks_;
  Receipt& receipt_;
  run::JobSpec spec_;
  int tries_ = 0;
  std::optional<double> started_;
  std::unique_ptr<Runner> runner_;
  Status before_;
  store::Journal journal_;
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
