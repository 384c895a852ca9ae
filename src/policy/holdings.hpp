#pragma once

#include "policy/state.hpp"

// What the running jobs and reservations leave for one waiter, whoever else waits.
namespace gpuden::policy {

// A running job without a time limit, and use outside gpuden, are taken to end this much later, whenever one
// asks.
constexpr sys::Duration kAssumedRest = 30min;

bool is_reserved_for(const Gpu& gpu, const Waiter& waiter);
// Whether the waiter could have it now, were it not barred.
bool has_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter);
bool is_barred_to(const Gpu& gpu, const Waiter& waiter);
// When it will have room, if all that has no limit ends at `unknown`.
sys::Time time_of_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter, sys::Time now,
                       sys::Time unknown);

// The GPUs that count towards the user's limit.
int count_held(const std::vector<Gpu>& gpus, User user);
// Whether taking it would add one to these.
bool adds_to_holdings(const Gpu& gpu, const Waiter& waiter);

// When `count` of the candidates, all of one model, will be there. `times` has one for each candidate.
sys::Time time_of_enough(const std::vector<Candidate>& candidates, const std::vector<sys::Time>& times,
                         int count);
// The same for the waiter's CPUs.
sys::Time time_of_cpus(const std::vector<Cpu>& cpus, const Demand& demand, sys::Time now, sys::Time unknown);

}  // namespace gpuden::policy
