#include "batch/attempt.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "batch/code_version.hpp"
#include "batch/driver_wait.hpp"
#include "ledger/find.hpp"
#include "run/run.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using launch::Channel;
using store::State;
using store::Status;

constexpr int kSignalBase = 128;
constexpr const char* kTerminated = "it got SIGTERM, as at a shutdown";

constexpr const char* kAtTimeLimit = "its time limit of ";
constexpr const char* kGivingWay = "giving way to ";

std::string describe_signal(int number) { return format("signal {} ({})", number, strsignal(number)); }

Status to_status(const run::Exit& exit) {
  Status status{.state = State::failed, .exit_code = exit.signal ? kSignalBase + *exit.signal : exit.code};
  status.cause = exit.signal ? describe_signal(*exit.signal) : format("exit {}", exit.code.value_or(0));
  switch (exit.end) {
    case launch::End::timed_out:
      return {State::timed_out, status.exit_code, kAtTimeLimit + exit.circumstance};
    case launch::End::idle:
      return {State::timed_out, status.exit_code, exit.circumstance};
    case launch::End::gave_way:
      return {State::timed_out, status.exit_code, kGivingWay + exit.circumstance};
    case launch::End::crowded_out:
    case launch::End::visited_job_ended:
      return {State::failed, status.exit_code, exit.circumstance};
    case launch::End::out_of_memory:
      return {State::failed, status.exit_code, exit.circumstance + " [host-memory-limit]"};
    case launch::End::fenced_in:
      return {State::failed, status.exit_code, format("{}, {}", status.cause, exit.circumstance)};
    case launch::End::cancelled:
      return {State::cancelled, status.exit_code,
              exit.circumstance.empty() ? "by a signal" : exit.circumstance};
    case launch::End::terminated:
      return {State::lost, status.exit_code, kTerminated};
    case launch::End::leftovers_ended:
      if (status.exit_code == 0) return {State::succeeded, 0, "what it left running was ended"};
      if (exit.reason) status.cause = *exit.reason;
      return status;
    case launch::End::natural:
      break;
  }
  return status.exit_code == 0 ? Status{State::succeeded, 0} : status;
}

store::Usage to_usage(const policy::Footprint& footprint) {
  store::Usage usage{.peak_memory = footprint.peak_host_memory.value_or(0),
                     .watched = footprint.load_known,
                     .loaded = footprint.loaded,
                     .peak_gpu_memory = footprint.peak_gpu_memory};
  if (footprint.gpus_used) usage.gpus_used = static_cast<int>(footprint.gpus_used->count());
  return usage;
}

double seconds_in(timeval time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

// The front of the job.
class Child {
 public:
  Child(AttemptSetup setup, Inbox& inbox, Channel reports, int withdrawal, const JobLog& log)
      : setup_(std::move(setup)),
        inbox_(inbox),
        reports_(std::move(reports)),
        withdrawal_(withdrawal),
        log_(log) {}

  [[noreturn]] void run() {
    try {
      sys::signal_on_event(withdrawal_, SIGTERM, getpid());
      if (sys::is_readable(withdrawal_)) _exit(1);
      const run::Exit exit = run_job();
      if (exit.signal) sys::die_of(*exit.signal);
      _exit(exit.code.value_or(0));
    } catch (const std::exception& error) {
      setup_.hooks.on_failure(error);
      report({State::failed, run::exit_code(error, true), error.what()});
      _exit(run::exit_code(error, true));
    }
  }

 private:
  void report(const Status& status) {
    bool is_noted =
        reports_.send_last({.kind = launch::Message::Kind::notice, .text = store::encode(status)});
    if (is_noted && status.state == State::running && setup_.awaits_record)
      is_noted = reports_.receive().has_value();
    if (is_noted) return;
    if (!setup_.note_without_runner) {
      // Unrecorded, it would start again after a reboot. The signal of the runner's death may come too late.
      if (status.state == State::running) _exit(1);
      return;
    }
    Status own = log_.with_cause(status);
    own.usage.reset();  // only the runner knows all of it
    setup_.note_without_runner(own);
  }

  // By its path, which may lead to another folder than when the job was submitted, or began to wait.
  void enter_folder() const {
    if (chdir(setup_.folder.c_str()) != 0)
      sys::throw_errno("enter the job's working folder " + setup_.folder);
  }

  void tell_end(const run::Exit& exit) {
    Status result = to_status(exit);
    result.usage.emplace(to_usage(exit.footprint)).card_memory = card_memory_;
    report(result);
  }

  void begin(const plan::Allotment& allotment, const host::Host& host) {
    if (allotment.gpus.size() == 1 && !setup_.spec.request.share)
      card_memory_ = host.at(allotment.gpus[0]).memory;
    enter_folder();
    if (setup_.check_copies) setup_.check_copies();
    Status running{.state = State::running};
    for (const host::GpuIndex gpu : allotment.gpus) running.gpus.push_back(config::number(gpu));
    note_code_version(running);
    if (!running.commit.empty())
      setup_.hooks.listener.notice(
          format("commit {}{}", running.commit, running.changes.empty() ? "" : ", with changes"));
    sys::end_signals_on_event(withdrawal_);
    report(running);
  }

  run::Exit run_job() {
    // Python would otherwise keep its output until it has 8 KiB.
    setenv("PYTHONUNBUFFERED", "1", 0);
    setenv("GPUDEN_RESTARTS", std::to_string(setup_.restarts).c_str(), 1);
    enter_folder();
    inbox_.caller().restore();
    const auto caller = launch::CallerState::take_over();
    const run::Listener& listener = setup_.hooks.listener;
    host::LiveMachine machine([&](std::string_view line) { listener.notice(std::string(line)); });
    state::Observation host =
        await_driver(machine, setup_.spec, [&](const std::string& cause) { report({.cause = cause}); });
    run::PreparedJob job = run::prepare_job(std::move(host), setup_.spec);
    if (!inbox_.within().empty() && job.seen.grant.source != inbox_.within())
      throw sys::Error(format("it belongs inside {}, which can no longer be found", inbox_.within()));

    const auto hear = [&](const run::Event& event) {
      listener.tell(event);
      if (std::holds_alternative<run::Queued>(event)) report({State::waiting});
    };
    run::RunHooks hooks{.on_lease = std::bind_front(&Child::begin, this),
                        .on_end = std::bind_front(&Child::tell_end, this),
                        .kept_open = log_.descriptors(),
                        .inherited = setup_.locks};
    sys::append(hooks.kept_open, std::array{reports_.fd(), inbox_.names().name()});
    sys::append(hooks.inherited, std::array{log_.exit(), inbox_.names().name()});
    return run::run_job(std::move(job), caller, {hear}, hooks);
  }

  AttemptSetup setup_;
  Inbox& inbox_;
  Channel reports_;
  int withdrawal_;
  const JobLog& log_;
  std::optional<config::Bytes> card_memory_;
};

// The shell writes to the pipe after the script's last command, and keeps that command's exit code.
void have_shell_tell_of_end(std::string& script, int pipe) {
  fcntl(pipe, F_SETFD, 0);
  script += format(
      "\n\n{{ gpuden_code=$?; echo >/proc/self/fd/{}; exit ${{gpuden_failure:-$gpuden_code}}; }} 2>/dev/null",
      pipe);
}

}  // namespace

bool has_reached_time_limit(const Status& result) {
  return result.state == State::timed_out && result.cause.starts_with(kAtTimeLimit);
}

bool has_given_way(const Status& result) {
  return result.state == State::timed_out && result.cause.starts_with(kGivingWay);
}

Attempt::Attempt(const AttemptSetup& setup, Inbox& inbox, sys::Fd log)
    : Attempt(setup, inbox, std::move(log), Channel::make_pair()) {}

Attempt::Attempt(const AttemptSetup& setup, Inbox& inbox, sys::Fd log, std::pair<Channel, Channel> ends)
    : id_(setup.spec.id.value_or("")), reports_(std::move(ends.first)), log_(std::move(log), id_) {
  const sys::Fd input(sys::checked(open(setup.input.c_str(), O_RDONLY | O_CLOEXEC), "open " + setup.input));
  sys::Fd output = log_.take_entrance();
  if (setup.watches_scripts_end) scripts_end_ = sys::make_pipe();
  const pid_t parent = getpid();
  child_ = sys::checked(fork(), "start a command");
  if (child_ > 0) return;
  // Nobody would note the result of a command that outlived us.
  if (!setup.note_without_runner) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(1);
  }
  // A terminal's signals come by way of the runner. A stored job's has no terminal.
  if (!setup.awaits_record) setpgid(0, 0);
  reports_.close();
  inbox.names().drop_all_but_name();
  if (setup.hooks.on_start) setup.hooks.on_start();
  dup2(input.get(), STDIN_FILENO);
  dup2(output.get(), STDOUT_FILENO);
  dup2(output.get(), STDERR_FILENO);
  output.reset();
  AttemptSetup own = setup;
  if (scripts_end_ && own.spec.script) have_shell_tell_of_end(*own.spec.script, scripts_end_->write.get());
  Child(std::move(own), inbox, std::move(ends.second), withdrawal_.read.get(), log_).run();
}

int Attempt::fd() const { return orphan_ ? orphan_->connection.get() : reports_.fd(); }

void Attempt::take_in(Status report) {
  if (store::is_final(report.state)) {
    result_ = std::move(report);
    return;
  }
  has_queued_ = true;
  if (report.state != State::running) {
    hindrance_ = report.cause;
    return;
  }
  report.started = sys::seconds_since_1970();
  start_ = std::move(report);
  withdrawal_ = {};
}

void Attempt::catch_up() {
  // The child first, so that all it has sent is there to read.
  if (int status = 0; !wait_status_ && wait4(child_, &status, WNOHANG, &used_) == child_)
    wait_status_ = status;
  log_.look_after_scribe();
  while (reports_.fd() >= 0 && sys::is_readable(reports_.fd())) {
    const auto message = reports_.receive();
    if (auto report = message ? store::decode_status(message->text) : std::nullopt)
      take_in(std::move(*report));
  }
  const bool has_fallen_silent = wait_status_ && reports_.fd() < 0 && !result_;
  if (has_fallen_silent && start_ && !orphan_) orphan_ = ledger::contact_running_job(id_);
}

void Attempt::withdraw() {
  if (!start_ && !std::exchange(is_withdrawn_, true)) sys::write_all(withdrawal_.write.get(), "w");
}

void Attempt::signal(int number) const {
  if (!wait_status_) kill(child_, number);
}

bool Attempt::is_over() const {
  if (!wait_status_) return false;
  if (orphan_) return !orphan_->connection || sys::is_readable(fd());
  return result_ || reports_.fd() < 0;
}

bool Attempt::has_exited_early() const { return scripts_end_ && !sys::is_readable(scripts_end_->read.get()); }

Status Attempt::conclude(const std::optional<std::string>& cancellation) {
  log_.dismiss_scribe();
  Status result{State::lost, std::nullopt, "its gpuden processes were killed"};
  const int status = wait_status();  // the macros of glibc 2.17 need a variable
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (result_) {
    result = *result_;
  } else if (!start_ && signal == SIGTERM) {
    result.cause = kTerminated;
  }
  if (cancellation && result.state != State::succeeded) {
    result.state = State::cancelled;
    result.cause = *cancellation;
  }
  // It has only saved its state.
  if (result.state != State::succeeded && result.exit_code == 0) result.exit_code.reset();
  result.ended = sys::seconds_since_1970();
  if (start_) {
    constexpr std::uint64_t kKiB = 1024;
    store::copy_start(*start_, result);
    const double length = *result.ended - start_->started.value_or(0);
    store::Usage& usage = result.usage ? *result.usage : result.usage.emplace();
    usage.seconds = length;
    usage.gpu_seconds = length * static_cast<double>(result.gpus.size());
    usage.cpu_seconds = seconds_in(used_.ru_utime) + seconds_in(used_.ru_stime);
    usage.peak_memory = std::max(usage.peak_memory, used_.ru_maxrss * kKiB);
  } else {
    result.usage.reset();
  }
  return log_.with_cause(result);
}

}  // namespace gpuden::batch
