#pragma once

#include "policy/decide.hpp"

// When a resumable job is stopped for others:
//
//  1. For a booking or a drain, just so early that its grace ends in time.
//  2. After the protected time, for a waiter whose user has used less than half as much as its own.
//  3. At once, if it has borrowed kept GPUs from a job that still waits.
//
// In the last two cases the stopped job would wait behind the one that it makes room for, so no two stop each
// other in turn. Jobs are stopped for one waiter at a time, and only if a round without them starts that one.
// Until it has started, nothing may start on what it keeps, and those who are leaving stay the first choice.
// So a plan that has begun is carried through, whoever works it out anew.
namespace gpuden::policy {

struct Stops {
  WaiterId waiter = 0;
  std::vector<std::string> jobs;
};

// The verdicts are those of a round without a favourite.
std::optional<Stops> plan_stops(const State& state, const std::vector<Verdict>& verdicts);

struct Summons {
  enum class Cause { waiter, booking, drain };
  Cause cause = Cause::waiter;
  sys::Time time;  // at which the job is to be told to stop
  std::optional<WaiterId> waiter;
};

// The first that a running job has, now or later.
std::optional<Summons> find_summons(const State& state, const std::string& job);

}  // namespace gpuden::policy
