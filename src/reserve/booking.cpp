#include "reserve/booking.hpp"

#include <unistd.h>

#include "config/calendar.hpp"
#include "hold/loop.hpp"
#include "hold/time_limit.hpp"
#include "ledger/find.hpp"
#include "plan/choose.hpp"
#include "queue/peers.hpp"
#include "reserve/keeper.hpp"
#include "reserve/stored_booking.hpp"
#include "run/confinement.hpp"
#include "run/extension.hpp"
#include "run/lasting.hpp"
#include "run/leasing.hpp"
#include "state/status_reading.hpp"
#include "sys/format.hpp"
#include "sys/signals.hpp"

// A booking is a record, and holds no name that could keep a rival out. So each is posted first and checked
// after: of two that overlap, at least one sees the other, and chooses again. The record stays until the
// reservation has its lease, so no job gets in between.
namespace gpuden::reserve {
namespace {

using host::GpuIndex;
using policy::Vacancy;

struct PostedBooking {
  ledger::RunningJob job;
  std::vector<sys::Fd> record;
};

ledger::Contents read_others(const std::string& own_id) {
  ledger::Contents contents = ledger::read_contents();
  std::erase_if(contents.bookings, [&](const ledger::Holder& each) { return each.job.info.id == own_id; });
  return contents;
}

[[noreturn]] void refuse(const state::Observation& seen, const plan::Need& need,
                         const ledger::Contents& contents, const policy::Term& term) {
  const state::HostStatus host = state::make_host_status(seen, contents);
  std::string help;
  const auto mention = [&](const auto& owned, sys::Time start, sys::Time end) {
    const bool is_at_same_time = start < term.end && end > term.start;
    if (!is_at_same_time || !sys::overlap(owned.gpus, need.candidates)) return;
    help += format("{} has GPU {} from {} to {}\n", owned.user.empty() ? "someone" : owned.user,
                   host::list_indices(owned.gpus), config::format_time(sys::to_date(start)),
                   config::format_time(sys::to_date(end)));
  };
  for (const state::BookingStatus& booking : host.bookings) {
    const sys::Time start = contents.now + booking.starts_in_seconds;
    mention(booking, start, start + booking.seconds);
  }
  for (const state::JobStatus& job : host.jobs) {
    if (!job.reservation || !job.seconds_left) continue;
    mention(job, contents.now - job.age_seconds.value_or(sys::Duration{}), contents.now + *job.seconds_left);
  }
  throw sys::Error(format("busy: cannot book {} for that time", sys::counted(need.gpu_count, "GPU")),
                   help + "`gpuden status` shows the bookings", sys::Error::Kind::busy);
}

// Those that no running job can overrun, if there are enough.
std::vector<GpuIndex> choose_vacant_gpus(const run::Allotter& allotter, const ledger::RunningJob& booking) {
  const state::Observation& seen = allotter.seen();
  const plan::Need& need = allotter.need();
  const ledger::Contents contents = read_others(booking.info.id);
  queue::PolicyInput input(contents, state::site_rules(seen));
  const policy::Term term = input.term_of(booking);
  const auto own = policy::find_users_gpus(input.state(), term.user, term.start, term.end);
  const auto check_limit = [&](const std::vector<GpuIndex>& chosen) {
    const auto adds_one = [&](GpuIndex index) {
      return !sys::contains(own, input.find_gpu(booking.info.gpu_pool, seen.host.at(index).key()));
    };
    const auto limit = seen.settings.own_rule().gpus;
    if (!limit || std::ssize(own) + std::ranges::count_if(chosen, adds_one) <= limit->value) return;
    throw sys::Error(format("you have {} for that time already, and this host allows {} {}",
                            sys::counted(own.size(), "GPU"), limit->whom(), limit->value),
                     format("that is {}; a job counts unless its -t ends first", limit->place));
  };

  host::Host idle = seen.host;
  for (auto& gpu : idle.gpus) gpu.usage = {};
  for (const Vacancy worst : {Vacancy::certain, Vacancy::doubtful}) {
    std::vector<GpuIndex> vacant = need.candidates;
    std::erase_if(vacant, [&](GpuIndex index) {
      const policy::GpuId gpu = input.find_gpu(booking.info.gpu_pool, seen.host.at(index).key());
      return policy::find_vacancy(input.state().gpus[gpu], term.start, term.end) > worst;
    });
    const auto chosen = plan::choose_gpus(need, idle, vacant);
    if (!chosen) continue;
    check_limit(*chosen);
    return *chosen;
  }
  refuse(seen, need, contents, term);
}

bool has_rival(const ledger::RunningJob& booking) {
  // A listing can skip a name.
  for (int reading = 0; reading < 2; ++reading) {
    queue::PolicyInput input(read_others(booking.info.id), {});
    const policy::Term term = input.term_of(booking);
    if (policy::find_clash(input.state(), term)) return true;
  }
  return false;
}

PostedBooking post_booking(const run::Allotter& allotter, sys::Time start) {
  constexpr int kMostTries = 50;
  ledger::RunningJob job{.info = allotter.describe().info, .start = start};
  for (int tries = 1; tries <= kMostTries; ++tries) {
    job.gpus = state::ledger_keys(allotter.seen().host, choose_vacant_gpus(allotter, job));
    if (auto record = ledger::post_booking(job); !has_rival(job)) return {job, std::move(record)};
    // Two rivals must not try again at the same time.
    const auto chance = std::hash<std::string>{}(ledger::new_job_id()) % 10;
    sys::sleep_for(std::chrono::milliseconds(chance * tries));
  }
  throw sys::Error("busy: others keep booking the same GPUs", "", sys::Error::Kind::busy);
}

// Its record is gone if it is given back first.
void await_start(PostedBooking& booking, hold::TimeLimit& limit, const Keeping& keeping,
                 const hold::Settled& settled) {
  const sys::Time start = booking.job.start;
  const sys::Waker at_the_start(start);
  bool is_given_back = false;
  const auto watch_start = [&](sys::Poll& poll) {
    poll.until(start);
    return sys::passed(start) ? hold::Holding::is_over : hold::Holding::goes_on;
  };
  const auto on_signal = [&](sys::Signal signal) {
    is_given_back = signal.number == SIGTERM;
    return is_given_back ? hold::Holding::is_over : hold::Holding::goes_on;
  };
  const auto release = [&] {
    if (is_given_back) booking.record.clear();
  };
  ledger::listen_on(booking.record[0].get());
  hold::hold(
      ledger::Visitors({booking.record[0].get()}),
      {.watches = {watch_start},
       .on_signal = on_signal,
       .on_control = [&](const ledger::ControlMessage& message) { return obey(message, limit, keeping); },
       .release = release,
       .settled = settled});
}

// If a settings file is broken, the booking keeps the last good ones, as a waiting job does.
state::Observation observe_again(const state::Observation& before) {
  try {
    return state::observe_host(before.machine);
  } catch (const sys::Error&) {
    return state::within({}, state::surveyed_again(before));
  }
}

// A GPU that has gone or has been excluded since is left out.
plan::Request request_for_booked_gpus(const state::Observation& seen, const ledger::RunningJob& booking) {
  plan::Request request;
  for (const GpuIndex index : state::from_ledger_keys(seen.host, booking.gpus)) {
    const host::Gpu& gpu = seen.host.at(index);
    if (!gpu.unusable_because && plan::find_exclusion(gpu, seen.settings) == nullptr)
      request.gpu_ids.push_back({index, std::to_string(config::number(index))});
  }
  if (request.gpu_ids.empty()) throw sys::Error("none of its GPUs can be used any more");
  return request;
}

void keep_booking(PostedBooking& booking, const state::Observation& seen_before, const Keeping& keeping,
                  const hold::Settled& settled) {
  ledger::JobInfo info = booking.job.info;
  std::optional<hold::TimeLimit> limit(std::in_place, info.id, booking.job.start, info.terms.limit,
                                       run::make_limit_check(seen_before, booking.job));
  await_start(booking, *limit, keeping, settled);
  if (booking.record.empty()) return;
  settled();

  info.terms.limit = limit->length();
  const sys::Time end = limit->end().value_or(booking.job.start);
  try {
    const state::Observation seen = observe_again(seen_before);
    run::Allotter allotter(seen, request_for_booked_gpus(seen, booking.job),
                           {.info = info, .booked_until = end});
    sys::unblock_signal(SIGTERM);
    ledger::Lease lease = run::wait_for_lease(allotter, {.longest = end - sys::Clock::now()});
    run::open_to_owner(allotter, lease);
    sys::block_all_signals();
    limit.reset();
    booking.record.clear();
    keep_reservation(lease, allotter, keeping, {});
  } catch (const sys::Error& error) {
    keeping.warn(format("booking {} never got its GPUs: {}", info.id, error.what()));
  }
}

bool may_overrun(const state::JobStatus& job, const std::vector<GpuIndex>& booked, sys::Time start) {
  if (job.inside) return false;  // the outer job counts
  if (!sys::overlap(job.gpus, booked)) return false;
  if (!job.seconds_left) return true;

  const sys::Time end = sys::Clock::now() + *job.seconds_left;
  return end > start + 1s;
}

std::vector<state::JobStatus> find_overruns(const state::Observation& seen,
                                            const std::vector<GpuIndex>& booked, sys::Time start) {
  std::vector<state::JobStatus> jobs = state::read_host_status(seen).jobs;
  std::erase_if(jobs, [&](const state::JobStatus& job) { return !may_overrun(job, booked, start); });
  return jobs;
}

// Returns its record.
ledger::RunningJob post_and_detach(const run::PreparedJob& job, time_t start,
                                   const std::function<void(const std::string&)>& warn) {
  run::Identity identity = identify_reservation(job.spec);
  identity.info.id = job.spec.id.value_or("");
  const run::Allotter allotter(job.seen, job.spec.request, identity);
  if (allotter.need().gpu_count == 0) throw sys::Error("there is no GPU to book");

  PostedBooking booking = post_booking(allotter, sys::from_date(start));
  StoredBooking stored(booking.job, job.seen);
  const Keeping keeping{.arrival = booking.job.start,
                        .warn = warn,
                        .on_obeyed = std::bind_front(&StoredBooking::follow, &stored)};
  try {
    hold::detach(
        {ledger::keeper_title(booking.job.info.id), sys::numbers_of(booking.record), hold::Outlives::logout},
        [&](const hold::Settled& settled) {
          keep_booking(booking, job.seen, keeping, settled);
          stored.conclude();
        });
  } catch (const sys::Error&) {
    stored.remove();
    throw;
  }
  booking.record.clear();
  queue::tell_all_of_change();
  return booking.job;
}

}  // namespace

bool book_again(const store::Description& booking, const run::Listener& listener) {
  const time_t now = time(nullptr);
  const time_t start = booking.booked.value_or(store::BookedTime{}).start;
  run::JobSpec spec{booking.options};
  spec.id = booking.id;
  spec.terms.limit =
      spec.terms.limit.value_or(sys::Duration{}) - std::chrono::seconds(std::max<time_t>(now - start, 0));
  if (spec.terms.limit <= sys::Duration{}) {
    store::Bookings(store::Store(sys::current_environment())).remove(booking.id);
    return false;
  }
  host::LiveMachine machine;
  run::prepare_reservation_to_last(listener);
  post_and_detach(prepare_reservation(state::observe_host(machine), std::move(spec)), std::max(start, now),
                  [](const std::string&) {});
  return true;
}

void book(state::Observation host, run::JobSpec spec, time_t start, const ReserveHooks& hooks) {
  if (spec.longest_wait) throw sys::usage_error("a booking never waits", "leave out -w and --no-wait");
  const run::PreparedJob job = prepare_reservation(std::move(host), std::move(spec));
  run::prepare_reservation_to_last(hooks.listener);
  run::install_users_restorer(hooks.listener);
  const ledger::RunningJob booking = post_and_detach(job, start, hooks.warn_later);
  const auto gpus = state::from_ledger_keys(job.seen.host, booking.gpus);
  tell_or_give_back({.id = booking.info.id,
                     .gpus = gpus,
                     .length = job.spec.terms.limit,
                     .start = start,
                     .overruns = find_overruns(job.seen, gpus, booking.start)},
                    hooks);
}

}  // namespace gpuden::reserve
