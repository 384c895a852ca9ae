#include "policy/decide.hpp"

#include "policy/giving_way.hpp"
#include "policy/round.hpp"

namespace gpuden::policy {

std::vector<Verdict> decide(const State& state) {
  std::vector<Verdict> verdicts = decide_round(state);
  auto plan = plan_stops(state, verdicts);
  if (!plan) return verdicts;

  verdicts = decide_round(state, plan->waiter);
  Wait& wait = std::get<Wait>(verdicts[plan->waiter].outcome);
  wait.reason = Reason::giving_way;
  wait.stops = std::move(plan->jobs);
  return verdicts;
}

}  // namespace gpuden::policy
