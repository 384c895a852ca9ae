#include "hold/loop.hpp"

#include <algorithm>

namespace gpuden::hold {
namespace {

Holding read_signals(sys::SignalReader& signals, const Duties& duties) {
  while (const auto signal = signals.next()) {
    if (duties.on_signal && duties.on_signal(*signal) == Holding::is_over) return Holding::is_over;
  }
  return Holding::goes_on;
}

}  // namespace

std::size_t hold(ledger::Visitors visitors, const Duties& duties) {
  visitors.on_control(duties.on_control);
  sys::SignalReader signals;
  while (true) {
    sys::Poll poll;
    const auto ends_it = [&](const Watch& watch) { return watch(poll) == Holding::is_over; };
    if (std::ranges::any_of(duties.watches, ends_it)) break;
    poll.on(visitors.fd(), [&] {
      const bool is_nudged = sys::contains(visitors.serve(), static_cast<char>(ledger::Question::look_again));
      if (is_nudged && duties.on_nudge) duties.on_nudge();
    });
    poll.on(signals.fd());
    if (duties.settled) duties.settled();

    poll.sleep();
    if (read_signals(signals, duties) == Holding::is_over) break;
    poll.dispatch();
  }
  duties.release();
  return visitors.visits();
}

}  // namespace gpuden::hold
