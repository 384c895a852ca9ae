#include "launch/front.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/keeper.hpp"
#include "launch/takeover.hpp"
#include "ledger/find.hpp"
#include "sys/text.hpp"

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

// A shell that ends in `exec gpuden run` leaves us its background jobs.
std::vector<sys::Process> find_bystanders() {
  siginfo_t info{};
  const bool has_children = waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
  return has_children ? sys::descendants() : std::vector<sys::Process>{};
}

class StandIn {
 public:
  StandIn(const Job& job, Channel& keeper, pid_t keeper_pid)
      : job_(job), keeper_(keeper), keeper_pid_(keeper_pid) {}

  // The keeper's last message, or nothing if it was killed.
  std::optional<Message> run(bool has_announced) {
    sys::SignalReader signals;
    has_announced_ = has_announced;
    sys::Time next_hurry = sys::from_now(sys::Waker::kPeriod);
    while (keeper_.fd() >= 0 && !last_) {
      std::array fds{sys::readable(keeper_.fd()), sys::readable(signals.fd())};
      sys::wait_for(fds, until_start_ ? sys::Deadline(next_hurry) : std::nullopt);
      if (until_start_ && sys::passed(next_hurry)) {
        hurry_start();
        next_hurry = sys::from_now(sys::Waker::kPeriod);
      }
      pass_on(signals);
      const auto message = fds[0].revents != 0 ? keeper_.receive() : std::nullopt;
      if (message) act_on(*message);
    }
    // That adds the job's CPU time and memory to ours, for `time` and for schedulers.
    if (!last_ || last_->kind != Message::Kind::finished_but_stays) sys::await_exit(keeper_pid_);
    until_start_.reset();
    return last_;
  }

  [[nodiscard]] const Supervisor::Command& command() const { return command_; }

  [[nodiscard]] std::optional<sys::Duration> extended_limit() const { return extended_limit_; }

 private:
  // The keeper sleeps until its child has run the command, so it cannot wake a child that was stopped before.
  void hurry_start() const {
    for (const auto& process : sys::descendants(keeper_pid_)) {
      const bool has_run_nothing = process.name == ledger::keeper_title(job_.id);
      if (process.stopped && has_run_nothing) sys::send_signal(process, SIGCONT);
    }
  }

  void pass_on(sys::SignalReader& signals) const {
    while (const auto signal = signals.next()) {
      if (signal->number == SIGCHLD) {
        continue_if_stopped(keeper_pid_);
      } else if (signal->sender != keeper_pid_ && signal->sender != getpid()) {
        keeper_.send({.kind = Message::Kind::signal, .value = signal->number, .detail = signal->sender});
      }
    }
  }

  void act_on(const Message& message) {
    using enum Message::Kind;
    if (message.kind == started) {
      command_.pid = message.value;
      until_start_.reset();
      if (!std::exchange(has_announced_, true)) job_.announce();
    }
    if (message.kind == command_ended) command_ = {.wait_status = message.value};
    if (message.kind == stopped) stop_like_job(message.value, keeper_);
    if (message.kind == notice) job_.notify(message.text);
    if (message.kind == extended)
      extended_limit_ = sys::Duration(sys::to_number<std::int64_t>(message.text).value_or(0));
    if (message.kind == finished || message.kind == finished_but_stays || message.kind == failed)
      last_ = message;
  }

  const Job& job_;
  Channel& keeper_;
  pid_t keeper_pid_;
  std::optional<sys::Waker> until_start_{std::in_place};
  Supervisor::Command command_;
  std::optional<Message> last_;
  std::optional<sys::Duration> extended_limit_;
  bool has_announced_ = false;
};

}  // namespace

Outcome run(const Job& job, ledger::Lease lease) {
  sys::block_all_signals();
  // It should come before the job's own output, but the job must not wait for a terminal that is on hold.
  const bool announces_first = sys::is_writable(STDERR_FILENO);
  if (announces_first) job.announce();

  prctl(PR_SET_CHILD_SUBREAPER, 1);
  TakeoverState takeover{.bystanders = find_bystanders()};
  auto [keeper, front] = Channel::make_pair();
  hold::FdBackup backup;
  // Only the keeper has its other end, so the keeper's death wakes us if we are stopped.
  sys::Pipe lifeline = sys::make_pipe();
  sys::continue_on_event(lifeline.read.get());
  const pid_t front_pid = getpid();
  const pid_t keeper_pid = sys::checked(fork(), "start the job");
  if (keeper_pid == 0) {
    keeper.close();
    lifeline.read.reset();
    keep(job, lease, {front_pid, front, backup, lifeline.write.get()});
  }

  StandIn stand_in(job, keeper, keeper_pid);
  front.close();
  lifeline.write.reset();
  backup.close_entrance();
  takeover.lease_size = lease.surrender().size();
  lease.job_started();
  std::vector<int> kept = job.kept_open;
  kept.insert(kept.end(), {STDERR_FILENO, keeper.fd(), backup.fd(), lifeline.read.get()});
  sys::close_all_except(kept);

  const auto last = stand_in.run(announces_first);
  if (last && last->kind == Message::Kind::failed) throw last->to_error();
  if (last) return last->to_outcome();
  takeover.command = stand_in.command();
  takeover.extended_limit = stand_in.extended_limit();
  return take_over_from_keeper(job, lease, backup, takeover);
}

}  // namespace gpuden::launch
