#include "ledger/reservation.hpp"

#include <unistd.h>

#include <array>

#include "ledger/board.hpp"
#include "ledger/census.hpp"
#include "ledger/desk.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

namespace gpuden::ledger {
namespace {

constexpr int kMostReservations = 32;

std::string marker_name(int number) { return format("reserved/{}/{}", geteuid(), number); }

// Far cheaper than a listing, on a host with many sockets.
bool has_announced() {
  sys::Fd unconnected;
  for (int number = 0; number < kMostReservations; ++number) {
    if (contact(marker_name(number), unconnected).held) return true;
  }
  return false;
}

void serve_until(sys::Time end, const Lease& lease, const sys::Settled& settled) {
  const sys::Waker at_the_end(end);
  Desk desk(lease.listeners(), lease.loans());
  sys::SignalReader signals;
  settled();
  while (!sys::passed(end)) {
    std::array fds{sys::readable(desk.fd()), sys::readable(signals.fd())};
    sys::wait_for(fds, end);
    while (const auto signal = signals.next()) {
      if (signal->number == SIGTERM) return;
    }
    if (fds[0].revents != 0) desk.serve(Answer::waiting);
  }
}

}  // namespace

sys::Fd announce_reservation() {
  for (int number = 0; number < kMostReservations; ++number) {
    sys::Fd marker = bind_name(marker_name(number));
    if (!marker) continue;
    // Nobody accepts there. A full backlog still shows that it is held.
    listen_on(marker.get(), 0);
    return marker;
  }
  throw sys::Error(format("you have {} reservations, which is the limit", kMostReservations),
                   "reserve several GPUs at once, with -g");
}

std::vector<Record> own_reservations() {
  std::vector<Record> found;
  if (!has_announced()) return found;
  for_each_posted([&](Posted posted) {
    // One that is just starting has two records, of which the running one comes first.
    if (!posted.record.reserved_for || (!found.empty() && found.back().id == posted.record.id)) return;
    if (contact(posted.name).owner().uid == geteuid()) found.push_back(std::move(posted.record));
  });
  return found;
}

void hold_reservation(Lease& lease, const Record& record, const std::function<void()>& afterwards) {
  sys::detach(keeper_title(record.id), lease.descriptors(), [&](const sys::Settled& settled) {
    for (const int listener : lease.listeners()) listen_on(listener);
    lease.job_started();  // its timer was not inherited
    serve_until(record.since + record.reserved_for.value_or(sys::Duration{}), lease, settled);
    lease.release();
    afterwards();
  });
}

}  // namespace gpuden::ledger
