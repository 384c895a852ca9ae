#include "policy/calendar.hpp"

#include <algorithm>

#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

bool overlaps(const Booking& booking, sys::Time start, sys::Time end) {
  return booking.start < end && start < booking.end;
}

// A resumable job needs its grace, and should get as long again to work.
sys::Duration length_to_keep_clear(const Demand& demand) {
  const sys::Duration length = demand.time_limit.value_or(kClearance);
  return demand.grace_to_stop ? std::min(length, 2 * *demand.grace_to_stop + 1s) : length;
}

}  // namespace

std::optional<Reason> find_closure(const Gpu& gpu, const Waiter& waiter, sys::Time now) {
  if (gpu.is_drained) return Reason::drained;
  if (waiter.demand.is_booked) return std::nullopt;
  if (gpu.next_drain && *gpu.next_drain < now + length_to_keep_clear(waiter.demand)) return Reason::drained;
  for (const Booking& booking : gpu.bookings) {
    // While an overrun keeps it from getting all of its GPUs, its owner can use the others.
    const bool is_own_time = booking.start <= now && waiter.demand.may_use_reservations &&
                             is_same_user(booking.owner, waiter.user);
    if (!is_own_time && overlaps(booking, now, now + length_to_keep_clear(waiter.demand)))
      return Reason::booked;
  }
  return std::nullopt;
}

bool is_outside_named_reservation(const State& state, GpuId gpu, const Demand& demand) {
  if (!demand.named_reservation) return false;
  const auto is_reserved = [&](const Gpu& each) {
    return each.reservation && each.reservation->id == demand.named_reservation;
  };
  const auto is_it = [&](const Booking& booking) { return booking.id == demand.named_reservation; };
  const auto has_it = [&](const Gpu& each) {
    return is_reserved(each) || std::ranges::any_of(each.bookings, is_it);
  };
  return !is_reserved(state.gpus[gpu]) && std::ranges::any_of(state.gpus, has_it);
}

bool may_be_booked_out(const Gpu& gpu, const Demand& demand, sys::Time now, sys::Time time) {
  if (demand.is_booked) return false;
  if (gpu.next_drain && *gpu.next_drain - length_to_keep_clear(demand) < time) return true;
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

sys::Deadline find_drain_in(const State& state, const Term& term) {
  sys::Deadline first;
  for (const GpuId gpu : term.gpus) first = sys::earliest(first, state.gpus[gpu].next_drain);
  return first < term.end ? first : std::nullopt;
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
  const bool meets_drain = gpu.is_drained || (gpu.next_drain && *gpu.next_drain < end);
  const bool is_doubtful = meets_drain || std::ranges::any_of(gpu.tenants, may_overrun);
  return is_doubtful ? Vacancy::doubtful : Vacancy::certain;
}

std::vector<GpuId> find_users_gpus(const State& state, User user, sys::Time start, sys::Time end) {
  const auto is_users = [&](const Booking& booking) {
    return is_same_user(booking.owner, user) && overlaps(booking, start, end);
  };
  const auto stays = [&](const Tenant& tenant) {
    const bool has_left = tenant.end.value_or(state.now + kClearance) <= start;
    return is_same_user(tenant.user, user) && !has_left;
  };
  std::vector<GpuId> found;
  for (GpuId id = 0; id < state.gpus.size(); ++id) {
    const Gpu& gpu = state.gpus[id];
    const bool is_reserved =
        gpu.reservation && is_users({gpu.reservation->owner, state.now, gpu.reservation->end});
    const bool counts =
        is_reserved || std::ranges::any_of(gpu.bookings, is_users) || std::ranges::any_of(gpu.tenants, stays);
    if (counts && gpu.counts_to_limit) found.push_back(id);
  }
  return found;
}

int count_held_in_bookings(const State& state, User user, sys::Time end) {
  std::size_t most = 0;
  for (const Gpu& gpu : state.gpus) {
    for (const Booking& booking : gpu.bookings) {
      const bool is_ahead = state.now < booking.start && booking.start < end;
      if (is_ahead && is_same_user(booking.owner, user))
        most = std::max(most, find_users_gpus(state, user, booking.start, booking.start + 1s).size());
    }
  }
  return static_cast<int>(most);
}

}  // namespace gpuden::policy
