#pragma once

#include <sys/types.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace gpuden::sys {

struct Signal {
  int number = 0;
  pid_t sender = 0;  // 0 for the kernel

  [[nodiscard]] bool is_from_keyboard() const { return sender == 0 && number != SIGHUP; }
};

void block_all_signals();
// Its default action applies again.
void unblock_signal(int signal);
bool is_ignored(int signal);

// Delivers the blocked signals as data. Wake-ups by Waker and continue_on_event() are left out.
class SignalReader {
 public:
  SignalReader();
  // Blocks these first, except any that the caller has set to be ignored.
  explicit SignalReader(std::initializer_list<int> signals);
  [[nodiscard]] int fd() const { return fd_.get(); }
  std::optional<Signal> next();

 private:
  Fd fd_;
};

// Has the kernel send this process SIGCONT from `first` on, four times a second, so that SIGSTOP cannot
// keep it from finishing something that others wait for. A forked child does not inherit it.
class Waker {
 public:
  explicit Waker(Time first = from_now(kPeriod));
  Waker(const Waker&) = delete;
  Waker& operator=(const Waker&) = delete;
  ~Waker();

  static constexpr Duration kPeriod = 250ms;

 private:
  std::optional<timer_t> timer_;
};

// Has the kernel send this process SIGCONT when a listener gets a visitor, or the other end of a pipe or
// connection is closed.
void continue_on_event(int fd);
// The same with any signal, for any process. It lasts until a holder of the descriptor ends it.
void signal_on_event(int fd, int signal, pid_t receiver);
void end_signals_on_event(int fd);

// Lets a blocked, pending signal take its default action, and blocks it again if the process survives.
void take_default_action(int signal);

// Ends this process the way `signal` ended another, without a core dump of its own.
[[noreturn]] void die_of(int signal);

}  // namespace gpuden::sys
