#pragma once

#include "policy/decide.hpp"

// What bookings and drains allow, and for how long a lease may be promised.
namespace gpuden::policy {

// A job without a time limit keeps off a booked GPU for this long before the booking.
constexpr sys::Duration kClearance = 24h;

// Why the job may not start on this GPU now, even if it is free.
std::optional<Reason> find_closure(const Gpu& gpu, const Waiter& waiter, sys::Time now);
// The same, for a job that names a reservation or a booking. That binds it for as long as it lasts.
bool is_outside_named_reservation(const State& state, GpuId gpu, const Demand& demand);
// Whether a booking or a coming drain could be such a reason at any time up to `time`.
bool may_be_booked_out(const Gpu& gpu, const Demand& demand, sys::Time now, sys::Time time);

// A lease that is held or booked, as it would be after a change.
struct Term {
  User user;
  std::vector<GpuId> gpus;
  std::vector<CpuId> cpus;
  sys::Time start;
  sys::Time end;
  sys::Deadline promise;  // on which it backfilled
};

// The state must not have the term's own booking.
std::optional<Booking> find_clash(const State& state, const Term& term);
sys::Deadline find_drain_in(const State& state, const Term& term);
// Whether a job that it backfilled from still waits, and was promised an earlier end.
bool breaks_promise(const State& state, const Term& term);

enum class Vacancy {
  certain,
  doubtful,  // a running job may overrun, or the GPU is drained
  taken,     // by another booking or a reservation
};
Vacancy find_vacancy(const Gpu& gpu, sys::Time start, sys::Time end);
// The GPUs that count towards the user's limit for some of that time.
std::vector<GpuId> find_users_gpus(const State& state, User user, sys::Time start, sys::Time end);
// The most that the user has of these during one of their own bookings that starts before `end`.
int count_held_in_bookings(const State& state, User user, sys::Time end);

}  // namespace gpuden::policy
