#include "jobs/sweep.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::jobs {
namespace {

std::string describe_end(int status) {
  if (WIFSIGNALED(status)) return format("signal {}", WTERMSIG(status));
  return status == 0 ? "ok" : format("exit {}", WEXITSTATUS(status));
}

}  // namespace

Sweep::Sweep(SweepPlan plan, SweepSource source, history::SweepLog& log, const launch::CallerState& caller,
             SweepHooks hooks)
    : plan_(std::move(plan)),
      source_(std::move(source)),
      log_(log),
      caller_(caller),
      hooks_(std::move(hooks)) {}

bool Sweep::needs_lease(const config::ListedCommand& command) const {
  const plan::Request request = request_for(command, plan_.spec.request);
  return request.gpu_count > 0 || request.cpu_count;
}

bool Sweep::may_start(const config::ListedCommand& command) const {
  if (in_queue_ || (command.awaits_earlier && !started_.empty())) return false;
  std::size_t without_lease = 0;
  for (const auto& [child, other] : started_) {
    if (other.holds_up_later) return false;
    if (!needs_lease(other)) ++without_lease;
  }
  return needs_lease(command) || without_lease < plan_.most_without_lease;
}

JobSpec Sweep::spec_for(const config::ListedCommand& command) const {
  JobSpec spec = plan_.spec;
  spec.command = {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", source_.list.script_of(command),
                  source_.name};
  spec.request = request_for(command, spec.request);
  spec.must_finish = true;
  spec.program = command.program();
  return spec;
}

void Sweep::start(config::ListedCommand command) {
  const JobSpec spec = spec_for(command);
  const sys::Fd nothing(sys::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
  const sys::Fd log = log_.open_log(command);
  // Its log is about to say something else than an earlier success.
  log_.note(command, "started");
  sys::Pipe pipe = sys::make_pipe();
  const pid_t child = sys::checked(fork(), "start a command");
  if (child == 0) {
    // Nobody would note the result of a command that outlived us.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(nothing.get(), STDIN_FILENO);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    caller_.restore();
    hooks_.run_one(spec, [&] { pipe.write.reset(); });
    std::abort();
  }
  started_[child] = std::move(command);
  newest_ = child;
  in_queue_ = std::move(pipe.read);
}

// The command in the queue has not begun, and the file says that it must not.
void Sweep::give_up() {
  has_given_up_ = true;
  const bool newest_is_waiting =
      started_.contains(newest_) && in_queue_ && !sys::is_readable(in_queue_.get());
  if (!newest_is_waiting) return;
  withdrawn_ = newest_;
  kill(newest_, SIGTERM);
}

void Sweep::note_end(const config::ListedCommand& command, int wait_status) {
  const CommandResult result{.line = command.line,
                             .is_success = wait_status == 0,
                             .text = describe_end(wait_status),
                             .log = log_.path_of(command),
                             .ends_sweep = wait_status != 0 && command.failure_ends_sweep && !has_given_up_};
  log_.note(command, result.text);
  if (result.is_success) {
    ++result_.tally.succeeded;
  } else {
    ++result_.tally.failed;
    result_.failures.push_back(result);
  }
  if (result.ends_sweep) give_up();
  hooks_.on_result(result_.tally, result);
}

void Sweep::reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto ended = started_.extract(child);
    // One that ends well after our signal may only have saved its state.
    if (ended && !result_.interruption && child != withdrawn_) note_end(ended.mapped(), status);
  }
}

void Sweep::interrupt(sys::Signal signal) {
  if (!result_.interruption) result_.interruption = signal.number;
  const bool is_from_keyboard = signal.sender == 0 && signal.number != SIGHUP;
  for (const auto& [child, command] : started_) {
    // The terminal has signalled the commands itself, except one that was started just after.
    const bool may_have_missed_it = in_queue_ && child == newest_;
    if (!is_from_keyboard || may_have_missed_it) kill(child, signal.number);
  }
}

SweepResult Sweep::run(std::deque<config::ListedCommand> commands) {
  sys::SignalReader signals({SIGCHLD, SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  Tally& tally = result_.tally;
  tally.total = commands.size();
  const auto has_more = [&] { return !commands.empty() && !result_.interruption && !has_given_up_; };
  while (!started_.empty() || has_more()) {
    if (has_more() && may_start(commands.front())) {
      start(std::move(commands.front()));
      commands.pop_front();
    }
    tally.running = started_.size() - (in_queue_ ? 1 : 0);
    sys::Deadline next_progress;
    if (hooks_.on_progress) {
      hooks_.on_progress(tally);
      next_progress = sys::Clock::now() + std::chrono::seconds(1);
    }
    std::array fds{sys::readable(signals.fd()), sys::readable(in_queue_.get())};
    sys::wait_for(fds, next_progress);
    while (const auto signal = signals.next()) {
      if (signal->number != SIGCHLD && signal->number != SIGWINCH) interrupt(*signal);
    }
    reap();
    if (in_queue_ && sys::is_readable(in_queue_.get())) {
      in_queue_.reset();
      if (!tally.first_start) tally.first_start = sys::Clock::now();
    }
  }
  return result_;
}

}  // namespace gpuden::jobs
