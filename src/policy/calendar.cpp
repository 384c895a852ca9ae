#include "policy/calendar.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

bool overlaps(const Booking& booking, sys::Time start, sys::Time end) {
  return booking.start < end && start < booking.end;
}

sys::Duration length_to_keep_clear(const Demand& demand) { return demand.time_limit.value_or(kClearance); }

}  // namespace

std::optional<Reason> find_closure(const Gpu& gpu, const Waiter& waiter, sys::Time now) {
  if (gpu.is_drained) return Reason::drained;
  if (waiter.demand.is_booked) return std::nullopt;
  for (const Booking& booking : gpu.bookings) {
    // While an overrun keeps it from getting all of its GPUs, its owner can use the others.
    const bool is_own_time = booking.start <= now && waiter.demand.may_use_reservations &&
                             is_same_user(booking.owner, waiter.user);
    if (!is_own_time && overlaps(booking, now, now + length_to_keep_clear(waiter.demand)))
      return Reason::booked;
  }
  return std::nullopt;
}

bool may_be_booked_out(const Gpu& gpu, const Demand& demand, sys::Time now, sys::Time time) {
  if (demand.is_booked) return false;
  return std::ranges::any_of(gpu.bookings, [&](const Booking& booking) {
    return booking.end > now && booking.start - length_to_keep_clear(demand) < time;
  });
}

std::optional<Booking> find_clash(const State& state, const Term& term) {
  std::optional<Booking> first;
  for (const GpuId gpu : term.gpus) {
    for (const Booking& booking : state.gpus[gpu].bookings) {
      const bool is_earlier = !first || booking.start < first->start;
      if (is_earlier && overlaps(booking, std::max(term.start, state.now), term.end)) first = booking;
    }
  }
  return first;
}

bool breaks_promise(const State& state, const Term& term) {
  if (!term.promise || term.end <= *term.promise) return false;
  const auto is_backfill = [&](const Candidate& each) { return sys::contains(term.gpus, each.gpu); };
  return std::ranges::any_of(state.waiters, [&](const Waiter& waiter) {
    const Demand& demand = waiter.demand;
    const bool needs_it =
        sys::overlap(demand.cpus, term.cpus) || std::ranges::any_of(demand.candidates, is_backfill);
    return needs_it && waiter.ticket <= term.start;
  });
}

Vacancy find_vacancy(const Gpu& gpu, sys::Time start, sys::Time end) {
  const auto is_in_the_way = [&](const Booking& booking) { return overlaps(booking, start, end); };
  if (std::ranges::any_of(gpu.bookings, is_in_the_way)) return Vacancy::taken;
  if (gpu.reservation && gpu.reservation->end > start) return Vacancy::taken;
  const auto may_overrun = [&](const Tenant& tenant) { return !tenant.end || *tenant.end > start; };
  const bool is_doubtful = gpu.is_drained || std::ranges::any_of(gpu.tenants, may_overrun);
  return is_doubtful ? Vacancy::doubtful : Vacancy::certain;
}

int count_booked(const State& state, User user, sys::Time start, sys::Time end) {
  const auto is_users = [&](const Booking& booking) {
    return is_same_user(booking.owner, user) && overlaps(booking, start, end);
  };
  return static_cast<int>(std::ranges::count_if(state.gpus, [&](const Gpu& gpu) {
    const bool is_reserved =
        gpu.reservation && is_users({gpu.reservation->owner, state.now, gpu.reservation->end});
    return is_reserved || std::ranges::any_of(gpu.bookings, is_users);
  }));
}

}  // namespace gpuden::policy
