#include "batch/attempt.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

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

std::string describe_signal(int number) { return format("signal {} ({})", number, strsignal(number)); }

Status to_status(const run::Exit& exit) {
  Status status{.state = State::failed, .exit_code = exit.signal ? kSignalBase + *exit.signal : exit.code};
  status.cause = exit.signal ? describe_signal(*exit.signal) : format("exit {}", exit.code.value_or(0));
  switch (exit.end) {
    case launch::End::timed_out:
      return {State::timed_out, status.exit_code, "its time limit of " + exit.circumstance};
    case launch::End::idle:
      return {State::timed_out, status.exit_code, exit.circumstance};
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

[[noreturn]] void run_in_child(const AttemptSetup& setup, Inbox& inbox, const Channel& reports,
                               int withdrawal, const JobLog& log) {
  const auto report = [&](const Status& status) {
    const bool has_reached_runner =
        reports.send_last({.kind = launch::Message::Kind::notice, .text = store::encode(status)});
    if (!has_reached_runner && setup.note_without_runner) setup.note_without_runner(log.with_cause(status));
  };
  const auto hear = [&](const run::Event& event) {
    setup.hooks.listener.tell(event);
    if (std::holds_alternative<run::Queued>(event)) report({State::waiting});
  };
  const auto on_lease = [&] {
    sys::end_signals_on_event(withdrawal);
    report({State::running});
  };
  try {
    sys::signal_on_event(withdrawal, SIGTERM, getpid());
    if (sys::is_readable(withdrawal)) _exit(1);
    // Python would otherwise keep its output until it has 8 KiB.
    setenv("PYTHONUNBUFFERED", "1", 0);
    inbox.caller().restore();
    const auto caller = launch::CallerState::take_over();
    host::LiveMachine machine([&](std::string_view line) { setup.hooks.listener.notice(std::string(line)); });
    run::PreparedJob job = run::prepare_job(state::observe_host(machine), setup.spec);
    if (!inbox.within().empty() && job.seen.grant.source != inbox.within())
      throw sys::Error(format("it belongs inside {}, which can no longer be found", inbox.within()));
    run::RunHooks hooks{.on_lease = on_lease,
                        .on_end = [&](const run::Exit& exit) { report(to_status(exit)); },
                        .kept_open = {reports.fd(), inbox.names().name()},
                        .inherited = setup.locks};
    hooks.inherited.push_back(inbox.names().name());
    const run::Exit exit = run::run_job(std::move(job), caller, {hear}, hooks);
    if (exit.signal) sys::die_of(*exit.signal);
    _exit(exit.code.value_or(0));
  } catch (const std::exception& error) {
    setup.hooks.on_failure(error);
    report({State::failed, run::exit_code(error, true), error.what()});
    _exit(run::exit_code(error, true));
  }
}

}  // namespace

Attempt::Attempt(const AttemptSetup& setup, Inbox& inbox) : Attempt(setup, inbox, Channel::make_pair()) {}

Attempt::Attempt(const AttemptSetup& setup, Inbox& inbox, std::pair<Channel, Channel> ends)
    : id_(setup.spec.id.value_or("")), reports_(std::move(ends.first)), log_(setup.log) {
  const sys::Fd nothing(sys::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  const pid_t parent = getpid();
  child_ = sys::checked(fork(), "start a command");
  if (child_ > 0) return;
  // Nobody would note the result of a command that outlived us.
  if (!setup.note_without_runner) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) _exit(1);
  }
  reports_.close();
  inbox.names().drop_all_but_name();
  if (setup.hooks.on_start) setup.hooks.on_start();
  dup2(nothing.get(), STDIN_FILENO);
  dup2(setup.log, STDOUT_FILENO);
  dup2(setup.log, STDERR_FILENO);
  run_in_child(setup, inbox, ends.second, withdrawal_.read.get(), log_);
}

int Attempt::fd() const { return orphan_ ? orphan_->connection.get() : reports_.fd(); }

void Attempt::take_in(Status report) {
  if (store::is_final(report.state)) {
    result_ = std::move(report);
    return;
  }
  has_queued_ = true;
  if (report.state != State::running) return;
  started_ = sys::seconds_since_1970();
  withdrawal_ = {};
}

void Attempt::catch_up() {
  // The child first, so that all it has sent is there to read.
  if (int status = 0; !wait_status_ && waitpid(child_, &status, WNOHANG) == child_) wait_status_ = status;
  while (reports_.fd() >= 0 && sys::is_readable(reports_.fd())) {
    const auto message = reports_.receive();
    if (auto report = message ? store::decode_status(message->text) : std::nullopt)
      take_in(std::move(*report));
  }
  const bool has_fallen_silent = wait_status_ && reports_.fd() < 0 && !result_;
  if (has_fallen_silent && started_ && !orphan_) orphan_ = ledger::contact_running_job(id_);
}

void Attempt::withdraw() {
  if (!started_ && !std::exchange(is_withdrawn_, true)) sys::write_all(withdrawal_.write.get(), "w");
}

void Attempt::signal(int number) const {
  if (!wait_status_) kill(child_, number);
}

bool Attempt::is_over() const {
  if (!wait_status_) return false;
  if (orphan_) return !orphan_->connection || sys::is_readable(fd());
  return result_ || reports_.fd() < 0;
}

Status Attempt::result(const std::optional<std::string>& cancellation) const {
  Status result{State::lost, std::nullopt, "its gpuden processes were killed"};
  const int status = wait_status();  // the macros of glibc 2.17 need a variable
  const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  if (result_) {
    result = *result_;
  } else if (!started_ && signal == SIGTERM) {
    result.cause = kTerminated;
  }
  if (cancellation && result.state != State::succeeded) {
    result.state = State::cancelled;
    result.cause = *cancellation;
  }
  // It has only saved its state.
  if (result.state != State::succeeded && result.exit_code == 0) result.exit_code.reset();
  result.started = started_;
  result.ended = sys::seconds_since_1970();
  return log_.with_cause(result);
}

}  // namespace gpuden::batch
