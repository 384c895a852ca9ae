#pragma once

#include <functional>

#include "policy/state.hpp"

// What the running jobs and reservations leave for one waiter, whoever else waits.
namespace gpuden::policy {

// When a job is taken to end. Use outside gpuden is a tenant of which nothing is known.
using EndGuess = std::function<sys::Time(const Tenant&)>;

bool is_reserved_for(const Gpu& gpu, const Waiter& waiter);
// Whether the waiter could have it now, were it not barred.
bool has_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter);
bool is_barred_to(const Gpu& gpu, const Waiter& waiter);
// When it will have room.
sys::Time time_of_room(const Gpu& gpu, const Candidate& candidate, const Waiter& waiter, sys::Time now,
                       const EndGuess& guess);

bool is_held_by(const Gpu& gpu, User user);
// The GPUs that count towards the user's limit.
int count_held(const std::vector<Gpu>& gpus, User user);
// Whether taking it would add one to these.
bool adds_to_holdings(const Gpu& gpu, const Waiter& waiter);

// When `count` of the candidates, all of one model, will be there. `times` has one for each candidate.
sys::Time time_of_enough(const std::vector<Candidate>& candidates, const std::vector<sys::Time>& times,
                         int count);
// The same for the waiter's CPUs.
sys::Time time_of_cpus(const std::vector<Cpu>& cpus, const Demand& demand, sys::Time now,
                       const EndGuess& guess);

}  // namespace gpuden::policy
