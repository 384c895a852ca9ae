#include "sys/signals.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "sys/error.hpp"

namespace gpuden::sys {
namespace {

sigset_t all_signals() {
  sigset_t set;
  sigfillset(&set);
  return set;
}

}  // namespace

void block_all_signals() {
  const sigset_t all = all_signals();
  sigprocmask(SIG_SETMASK, &all, nullptr);
}

void unblock_signal(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  std::signal(signal, SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &set, nullptr);
}

bool is_ignored(int signal) {
  struct sigaction action {};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

SignalReader::SignalReader() {
  const sigset_t all = all_signals();
  fd_.reset(checked(signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

SignalReader::SignalReader(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) {
    if (!is_ignored(signal)) sigaddset(&set, signal);
  }
  sigprocmask(SIG_BLOCK, &set, nullptr);
  fd_.reset(checked(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK), "watch for signals"));
}

std::optional<Signal> SignalReader::next() {
  signalfd_siginfo info{};
  while (read(fd_.get(), &info, sizeof info) == sizeof info) {
    const bool from_process =
        info.ssi_code == SI_USER || info.ssi_code == SI_QUEUE || info.ssi_code == SI_TKILL;
    if (info.ssi_signo == SIGCONT && !from_process && info.ssi_code != SI_KERNEL) continue;
    return Signal{static_cast<int>(info.ssi_signo), from_process ? static_cast<pid_t>(info.ssi_pid) : 0};
  }
  return std::nullopt;
}

Waker::Waker(Time first) {
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGCONT;
  timer_t timer{};
  // Timers count against the limit on pending signals; a job is not refused for lack of this safeguard.
  if (timer_create(CLOCK_BOOTTIME, &event, &timer) != 0) return;
  timer_ = timer;
  const itimerspec schedule{.it_interval = to_timespec(kPeriod),
                            .it_value = to_timespec(first.time_since_epoch())};
  timer_settime(timer, TIMER_ABSTIME, &schedule, nullptr);
}

Waker::~Waker() {
  if (timer_) timer_delete(*timer_);
}

void continue_on_event(int fd) { signal_on_event(fd, SIGCONT, getpid()); }

void end_signals_on_event(int fd) {
  checked(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_ASYNC), "disarm a pipe's signal");
}

void signal_on_event(int fd, int signal, pid_t receiver) {
  checked(fcntl(fd, F_SETOWN, receiver), "own a pipe");
  checked(fcntl(fd, F_SETSIG, signal), "choose a pipe's signal");
  checked(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_ASYNC), "arm a pipe's signal");
}

void take_default_action(int signal) {
  unblock_signal(signal);
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  sigprocmask(SIG_BLOCK, &set, nullptr);
}

void die_of(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  kill(getpid(), signal);
  take_default_action(signal);
  _exit(128 + signal);  // the first process of a container is immune to its own signals
}

}  // namespace gpuden::sys
