#include "reserve/keeper.hpp"

#include "hold/loop.hpp"
#include "hold/time_limit.hpp"
#include "launch/cancel.hpp"
#include "run/accounting.hpp"
#include "run/extension.hpp"
#include "run/load_probe.hpp"
#include "sys/exit_watch.hpp"
#include "sys/format.hpp"

namespace gpuden::reserve {
namespace {

using hold::Holding;

Holding watch_idleness(sys::Poll& poll, hold::LoadWatch& idle, const std::string& id,
                       const Keeping& keeping) {
  const auto complaint = idle.advance();
  if (complaint && complaint->is_final) {
    keeping.warn(format("reservation {} was ended: {}", id, complaint->text));
    return Holding::is_over;
  }
  if (complaint) keeping.warn("reservation " + complaint->text);
  poll.on(idle.fd());
  poll.until(idle.next());
  return Holding::goes_on;
}

Holding watch_followed(sys::Poll& poll, const std::optional<sys::ExitWatch>& followed) {
  if (!followed) return Holding::goes_on;
  followed->add_to(poll);
  return followed->has_ended() ? Holding::is_over : Holding::goes_on;
}

}  // namespace

ledger::Reply obey(const ledger::ControlMessage& message, hold::TimeLimit& limit, const Keeping& keeping) {
  ledger::Reply reply = limit.obey(message);
  if (reply.kind == ledger::Reply::Kind::done && keeping.on_obeyed) keeping.on_obeyed(message);
  return reply;
}

void keep_reservation(ledger::Lease& lease, const run::Allotter& allotter, const Keeping& keeping,
                      const hold::Settled& settled) {
  const ledger::RunningJob& job = allotter.allotted().job;
  for (const int listener : lease.listeners()) ledger::listen_on(listener);
  lease.job_started();

  hold::TimeLimit limit(job.info.id, job.start, job.info.terms.limit,
                        run::make_limit_check(allotter.seen(), job));
  const hold::LoadProbe probe = run::make_load_probe(allotter.seen(), job);
  hold::LoadWatch idle(probe, job.info.id, job.start);
  const std::optional<sys::ExitWatch> followed(keeping.followed);
  std::optional<sys::Waker> waker;

  const auto watch_time = [&](sys::Poll& poll) {
    // Nothing wakes a stopped process when another ends, so one that follows another is woken all along.
    waker.emplace(followed ? sys::Clock::now() + sys::Waker::kPeriod : limit.end().value_or(job.start));
    poll.until(limit.end());
    return sys::passed(limit.end()) ? Holding::is_over : Holding::goes_on;
  };
  const auto on_signal = [&](sys::Signal signal) {
    const bool is_cancelled = followed && signal.number == launch::kCancelNotice;
    return signal.number == SIGTERM || is_cancelled ? Holding::is_over : Holding::goes_on;
  };
  const auto release = [&] {
    if (keeping.backup != nullptr) keeping.backup->take_out();
    lease.release();
  };
  hold::hold(
      ledger::Visitors(lease),
      {.watches = {watch_time, [&](sys::Poll& poll) { return watch_followed(poll, followed); },
                   [&](sys::Poll& poll) { return watch_idleness(poll, idle, job.info.id, keeping); }},
       .on_signal = on_signal,
       .on_control = [&](const ledger::ControlMessage& message) { return obey(message, limit, keeping); },
       .release = release,
       .settled = settled});
  // By now, nobody is there to read a notice.
  run::record_end(allotter.seen(), job, keeping.arrival, {}, idle.footprint());
}

}  // namespace gpuden::reserve
