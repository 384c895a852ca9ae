#pragma once

#include "hold/detach.hpp"
#include "ledger/visitors.hpp"
#include "sys/poll.hpp"
#include "sys/signals.hpp"

namespace gpuden::hold {

enum class Holding { goes_on, is_over };

// One thing that a holder keeps an eye on. It does what is due, and adds what it waits for next.
using Watch = std::function<Holding(sys::Poll&)>;

struct Duties {
  std::vector<Watch> watches;                     // each is called before every sleep, in this order
  std::function<Holding(sys::Signal)> on_signal;  // without it, signals change nothing
  ledger::ControlHandler on_control;              // without it, control messages are refused
  std::function<void()> on_nudge;                 // from a visitor who thinks that the job must give way
  std::function<void()> release;
  Settled settled;  // of a detached holder
};

// The life of whoever holds a lease or a booking. All signals must be blocked. Returns how many have visited.
//
// Waiting jobs connect to the holder's names, and wake when it hangs up. So it releases first, and they find
// the GPUs free. Signals are read after each sleep and before any watch acts. So a signal that has caused a
// message is known before that message, and one that comes later ends the next sleep.
std::size_t hold(ledger::Visitors visitors, const Duties& duties);

}  // namespace gpuden::hold
