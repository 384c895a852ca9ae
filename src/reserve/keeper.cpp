#include "reserve/keeper.hpp"

#include <array>
#include <csignal>

#include "hold/time_limit.hpp"
#include "launch/cancel.hpp"
#include "ledger/visitors.hpp"
#include "sys/exit_watch.hpp"
#include "sys/format.hpp"
#include "sys/signals.hpp"

namespace gpuden::reserve {
namespace {

void serve_to_end(const ledger::RunningJob& reservation, ledger::Visitors& visitors, hold::IdleWatch& idle,
                  const ReservationHooks& hooks, const sys::Settled& settled) {
  using Step = policy::Idleness::Step;
  hold::TimeLimit limit(reservation.info.id, reservation.start, reservation.info.time_limit);
  visitors.on_control([&](const ledger::ControlMessage& message) { return limit.obey(message); });
  sys::SignalReader signals;
  const std::optional<sys::ExitWatch> followed(hooks.followed);
  while (!sys::passed(limit.end()) && !(followed && followed->has_ended())) {
    // Nothing wakes a stopped process when another ends, so one that follows another is woken all along.
    const sys::Waker waker(followed ? sys::Clock::now() + sys::Waker::kPeriod
                                    : limit.end().value_or(reservation.start));
    settled();
    std::array fds{sys::readable(visitors.fd()), sys::readable(signals.fd()), sys::readable(idle.fd()),
                   sys::readable(followed ? followed->fd() : -1)};
    sys::wait_for(fds, sys::earliest(sys::earliest(limit.end(), idle.next()),
                                     followed ? followed->next() : std::nullopt));
    while (const auto signal = signals.next()) {
      if (signal->number == SIGTERM || (followed && signal->number == launch::kCancelNotice)) return;
    }
    if (fds[0].revents != 0) visitors.serve();
    const Step step = idle.advance();
    if (step == Step::warn) hooks.warn("reservation " + idle.warning());
    if (step == Step::end)
      return hooks.warn(format("reservation {} was ended: {}", reservation.info.id, idle.describe()));
  }
}

}  // namespace

void keep_reservation(ledger::Lease& lease, const ledger::RunningJob& reservation,
                      const ReservationHooks& hooks, const sys::Settled& settled) {
  for (const int listener : lease.listeners()) ledger::listen_on(listener);
  lease.job_started();
  hold::IdleWatch idle(hooks.probe, reservation.info.id, reservation.start);
  {
    ledger::Visitors visitors(lease.listeners(), lease.doors());
    serve_to_end(reservation, visitors, idle, hooks, settled);
    // Before the visitors are hung up on, so that they find the GPUs free.
    if (hooks.backup != nullptr) hooks.backup->take_out();
    lease.release();
  }
  hooks.record_end(idle.time());
}

}  // namespace gpuden::reserve
