#include "ledger/reservation.hpp"

#include <unistd.h>

#include <array>

#include "ledger/board.hpp"
#include "ledger/census.hpp"
#include "ledger/desk.hpp"
#include "sys/process.hpp"

namespace gpuden::ledger {
namespace {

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

std::vector<Record> own_reservations() {
  std::vector<Record> found;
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
