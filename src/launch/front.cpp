#include "launch/front.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/keeper.hpp"

namespace gpuden::launch {
namespace {

// The signal is made pending before the channel is checked, so a SIGCONT from the keeper cannot come too
// early.
void stop_like_job(int signal, const Channel& keeper) {
  kill(getpid(), signal);
  if (sys::is_readable(keeper.fd())) kill(getpid(), SIGCONT);
  sys::take_default_action(signal);
}

void continue_if_stopped(pid_t keeper) {
  siginfo_t info{};
  if (waitid(P_PID, keeper, &info, WSTOPPED | WNOHANG) == 0 && info.si_pid == keeper) kill(keeper, SIGCONT);
}

// The keeper was killed, and the job has become our child. Its own descriptors keep the lease.
Outcome outlive_keeper(const Job& job, std::optional<pid_t> command, sys::SignalReader& signals) {
  if (!command) throw sys::Error("the process that starts the job was killed");
  job.notify("the job's keeper was killed: no time limit applies, and leftover processes will not be ended");
  int status = 0;
  auto watched = sys::readable(signals.fd());
  while (sys::checked(waitpid(*command, &status, WNOHANG), "learn how the job ended") == 0) {
    sys::wait_for({&watched, 1}, std::nullopt);
    while (const auto signal = signals.next()) {
      if (signal->number != SIGCHLD) kill(*command, signal->number);
    }
  }
  return {.wait_status = status};
}

Outcome stand_in(const Job& job, Channel& keeper, pid_t keeper_pid) {
  sys::SignalReader signals;
  std::optional<pid_t> command;
  std::optional<Message> last;
  while (keeper.fd() >= 0 && !last) {
    std::array fds{sys::readable(keeper.fd()), sys::readable(signals.fd())};
    sys::wait_for(fds, std::nullopt);
    while (const auto signal = signals.next()) {
      if (signal->number == SIGCHLD) {
        continue_if_stopped(keeper_pid);
      } else if (signal->sender != keeper_pid && signal->sender != getpid()) {
        keeper.send({.kind = Message::Kind::signal, .value = signal->number, .detail = signal->sender});
      }
    }
    const auto message = fds[0].revents != 0 ? keeper.receive() : std::nullopt;
    if (!message) continue;
    if (message->kind == Message::Kind::started) command = message->value;
    if (message->kind == Message::Kind::stopped) stop_like_job(message->value, keeper);
    if (message->kind == Message::Kind::notice) job.notify(message->text);
    if (message->kind == Message::Kind::finished || message->kind == Message::Kind::failed) last = message;
  }
  // Reaping it adds the job's CPU time and memory to ours, for `time` and for schedulers.
  int status = 0;
  while (waitpid(keeper_pid, &status, WUNTRACED) == keeper_pid && WIFSTOPPED(status))
    kill(keeper_pid, SIGCONT);
  if (!last) return outlive_keeper(job, command, signals);
  if (last->kind == Message::Kind::failed) throw last->to_error();
  return last->to_outcome();
}

}  // namespace

Outcome run(const Job& job, ledger::Lease lease) {
  sys::block_all_signals();
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  auto [keeper, front] = Channel::make_pair();
  const pid_t front_pid = getpid();
  const pid_t keeper_pid = sys::checked(fork(), "start the job");
  if (keeper_pid == 0) {
    keeper.close();
    keep(job, lease, front, front_pid);
  }
  front.close();
  lease.release();
  sys::close_all_except({STDERR_FILENO, keeper.fd()});
  return stand_in(job, keeper, keeper_pid);
}

}  // namespace gpuden::launch
