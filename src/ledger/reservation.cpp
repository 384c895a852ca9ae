#include "ledger/reservation.hpp"

#include <unistd.h>

#include <array>

#include "ledger/contents.hpp"
#include "ledger/find.hpp"
#include "ledger/visitors.hpp"

namespace gpuden::ledger {
namespace {

void serve_until(sys::Time end, Visitors& visitors, const sys::Settled& settled) {
  const sys::Waker at_the_end(end);
  sys::SignalReader signals;
  settled();
  while (!sys::passed(end)) {
    std::array fds{sys::readable(visitors.fd()), sys::readable(signals.fd())};
    sys::wait_for(fds, end);
    while (const auto signal = signals.next()) {
      if (signal->number == SIGTERM) return;
    }
    if (fds[0].revents != 0) visitors.serve();
  }
}

void keep_reservation(Lease& lease, sys::Time end, const sys::Settled& settled) {
  for (const int listener : lease.listeners()) listen_on(listener);
  lease.job_started();  // its timer was not inherited
  Visitors visitors(lease.listeners(), lease.loans());
  serve_until(end, visitors, settled);
  // Before the visitors are hung up on, so that they find the GPUs free.
  lease.release();
}

}  // namespace

std::vector<RunningJob> own_reservations() {
  std::vector<RunningJob> found;
  for (Holder& holder : read_ledger({.detail = Detail::for_queue}).contents.holders) {
    if (holder.job.info.is_reservation && holder.owner.uid == geteuid())
      found.push_back(std::move(holder.job));
  }
  return found;
}

void hold_reservation(Lease lease, const RunningJob& reservation, const std::function<void()>& afterwards) {
  sys::detach(keeper_title(reservation.info.id), lease.descriptors(), [&](const sys::Settled& settled) {
    keep_reservation(lease, reservation.end().value_or(reservation.start), settled);
    afterwards();
  });
}

}  // namespace gpuden::ledger
