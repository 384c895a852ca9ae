#include "launch/reservation.hpp"

#include <array>
#include <csignal>

#include "launch/cancel.hpp"
#include "launch/time_limit.hpp"
#include "ledger/visitors.hpp"
#include "sys/exit_watch.hpp"
#include "sys/format.hpp"
#include "sys/signals.hpp"

namespace gpuden::launch {
namespace {

void serve_to_end(const ledger::RunningJob& reservation, ledger::Visitors& visitors, IdleWatch& idle,
                  const ReservationHooks& hooks, const sys::Settled& settled) {
  using Step = policy::Idleness::Step;
  TimeLimit limit(reservation.info.id, reservation.start, reservation.info.time_limit);
  visitors.take_orders([&](const ledger::Order& order) { return limit.obey(order); });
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
      if (signal->number == SIGTERM || (followed && signal->number == kCancelNotice)) return;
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
  IdleWatch idle(hooks.probe, reservation.info.id, reservation.start);
  {
    ledger::Visitors visitors(lease.listeners(), lease.loans());
    serve_to_end(reservation, visitors, idle, hooks, settled);
    // Before the visitors are hung up on, so that they find the GPUs free.
    if (hooks.deposit != nullptr) hooks.deposit->take_out();
    lease.release();
  }
  hooks.record_end(idle.time());
}

}  // namespace gpuden::launch
