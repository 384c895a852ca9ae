#pragma once

#include "policy/decide.hpp"

namespace gpuden::policy {

// For each waiter, the time by which it will have started, where the time limits of the jobs that run and of
// those ahead allow one to say. It holds unless the order changes: a user with less use may arrive.
std::vector<sys::Deadline> forecast(const State& state, const std::vector<Verdict>& verdicts);

}  // namespace gpuden::policy
