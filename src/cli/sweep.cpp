#include "cli/sweep.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::cli {
namespace {

std::string describe_end(int status) {
  if (WIFSIGNALED(status)) return format("signal {}", WTERMSIG(status));
  return status == 0 ? "ok" : format("exit {}", WEXITSTATUS(status));
}

}  // namespace

Sweep::Sweep(const RunOptions& options, history::SweepLog& log, const launch::CallerState& caller,
             std::size_t most_at_once)
    : options_(options), log_(log), caller_(caller), most_at_once_(most_at_once), bar_(!options.quiet) {}

void Sweep::become_run(const config::ListedCommand& command, const sys::Fd& log, sys::Fd in_queue) const {
  try {
    // Nobody would note the result of a command that outlived us.
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    const sys::Fd nothing(sys::checked(open("/dev/null", O_RDONLY | O_CLOEXEC), "open /dev/null"));
    dup2(nothing.get(), STDIN_FILENO);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    caller_.restore();
    RunOptions options = options_;
    options.command = {sys::exists("/bin/bash") ? "/bin/bash" : "/bin/sh", "-c", command.text};
    options.program = command.program();
    options.quiet = false;
    options.on_lease = [&] { in_queue.reset(); };
    _exit(cli::run(options));
  } catch (const std::exception& error) {
    _exit(report_failure(error, true));
  }
}

void Sweep::start(config::ListedCommand command) {
  const sys::Fd log = log_.open_log(command);
  // Its log is about to say something else than an earlier success.
  log_.note(command, "started");
  sys::Pipe pipe = sys::make_pipe();
  const pid_t child = sys::checked(fork(), "start a command");
  if (child == 0) become_run(command, log, std::move(pipe.write));
  started_[child] = std::move(command);
  newest_ = child;
  in_queue_ = std::move(pipe.read);
}

void Sweep::reap() {
  int status = 0;
  for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
    const auto ended = started_.extract(child);
    // One that ends well after our signal may only have saved its state.
    if (!ended || interruption_) continue;
    const config::ListedCommand& command = ended.mapped();
    const std::string result = describe_end(status);
    log_.note(command, result);
    ++(status == 0 ? tally_.succeeded : tally_.failed);
    if (status != 0)
      failures_.push_back(format("line {}, {}: {}", command.line, result, log_.path_of(command)));
    if (options_.quiet || (status == 0 && bar_.shown())) continue;
    bar_.clear();
    say(format("{}/{}: line {}: {}", tally_.succeeded + tally_.failed, tally_.total, command.line, result));
  }
}

void Sweep::interrupt(sys::Signal signal) {
  if (!interruption_) interruption_ = signal.number;
  // The terminal has signalled the commands itself, except one that was started just after.
  for (const auto& [child, command] : started_) {
    if (signal.sender != 0 || signal.number == SIGHUP || (in_queue_ && child == newest_))
      kill(child, signal.number);
  }
}

std::optional<int> Sweep::run(std::deque<config::ListedCommand> commands) {
  sys::SignalReader signals({SIGCHLD, SIGWINCH, SIGINT, SIGTERM, SIGHUP, SIGQUIT});
  tally_.total = commands.size();
  while (!started_.empty() || (!commands.empty() && !interruption_)) {
    if (!commands.empty() && !interruption_ && !in_queue_ && started_.size() < most_at_once_) {
      start(std::move(commands.front()));
      commands.pop_front();
    }
    tally_.running = started_.size() - (in_queue_ ? 1 : 0);
    bar_.draw(tally_);
    std::array fds{sys::readable(signals.fd()), sys::readable(in_queue_.get())};
    sys::wait_for(fds,
                  bar_.shown() ? sys::Deadline(sys::Clock::now() + std::chrono::seconds(1)) : std::nullopt);
    while (const auto signal = signals.next()) {
      if (signal->number != SIGCHLD && signal->number != SIGWINCH) interrupt(*signal);
    }
    reap();
    if (in_queue_ && sys::is_readable(in_queue_.get())) {
      in_queue_.reset();
      if (!tally_.first_start) tally_.first_start = sys::Clock::now();
    }
  }
  bar_.clear();
  return interruption_;
}

}  // namespace gpuden::cli
