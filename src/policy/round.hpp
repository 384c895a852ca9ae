#pragma once

#include "policy/decide.hpp"

namespace gpuden::policy {

// One pass through the queue, in which no job is stopped. Nothing may start on what the favoured job keeps.
// The verdicts up to that one are the same as without a favourite.
std::vector<Verdict> decide_round(const State& state, std::optional<WaiterId> favoured = std::nullopt);

}  // namespace gpuden::policy
