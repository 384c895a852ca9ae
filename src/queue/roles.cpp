#include "queue/roles.hpp"

#include <set>
#include <tuple>

#include "policy/order.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {
namespace {

bool is_in_own_pool(const Look& look, WaiterId id) {
  return look.state().waiters[id].pool == look.state().waiters[look.own].pool;
}

std::vector<WaiterId> team_by_arrival(const Look& look) {
  const auto& waiters = look.state().waiters;
  std::vector<WaiterId> team;
  for (WaiterId id = 0; id < waiters.size(); ++id) {
    if (!waiters[id].is_stopped && is_in_own_pool(look, id)) team.push_back(id);
  }
  std::ranges::sort(team, [&](WaiterId left, WaiterId right) {
    return policy::arrived_before(waiters[left], waiters[right]);
  });
  return team;
}

bool takes_from(const policy::Waiter& starter, const policy::Start& start, const policy::Waiter& waiter) {
  const auto is_taken = [&](const policy::Candidate& each) {
    return sys::contains(start.assumed_gpus, each.gpu);
  };
  const policy::Demand& demand = waiter.demand;
  const bool share_a_limit = demand.is_under_limit && policy::is_same_user(starter.user, waiter.user);
  return share_a_limit || sys::overlap(start.assumed_cpus, demand.cpus) ||
         std::ranges::any_of(demand.candidates, is_taken);
}

}  // namespace

Role find_role(const Look& look) {
  const WaiterId own = look.own;
  const auto own_user = look.state().waiters[own].user;
  Role role;
  std::set<std::optional<uid_t>> users_with_a_leader;
  std::optional<WaiterId> previous;
  std::optional<WaiterId> users_previous;
  for (const WaiterId id : team_by_arrival(look)) {
    const auto user = look.state().waiters[id].user;
    const bool leads = users_with_a_leader.size() < kMostLeaders && users_with_a_leader.insert(user).second;
    if (leads && id != own) role.other_leaders.push_back(id);
    if (id == own && leads) role.rank = users_with_a_leader.size() - 1;
    if (id == own && !leads) {
      role.predecessor = users_previous ? users_previous : previous;
      role.rank = role.followers.size();
    }
    if (!leads) role.followers.push_back(id);
    previous = id;
    if (user == own_user) users_previous = id;
  }
  if (!role.leads()) role.rank += users_with_a_leader.size();
  return role;
}

std::vector<WaiterId> find_concerned_leaders(const Look& look, const Role& role) {
  std::vector<WaiterId> leaders = role.other_leaders;
  const bool concerns_all = role.leads() || !find_obstacles(look, look.own).empty();
  const auto is_ahead = [&](WaiterId id) { return look.verdicts[id].place < look.verdict().place; };
  if (!concerns_all) std::erase_if(leaders, is_ahead);
  return leaders;
}

std::optional<WaiterId> find_displaced_leader(const Look& look, const Role& role) {
  if (!role.leads()) return std::nullopt;
  std::set<policy::User> with_a_leader;
  for (const WaiterId id : role.other_leaders) with_a_leader.insert(look.state().waiters[id].user);
  for (const WaiterId id : role.followers) {
    if (!with_a_leader.contains(look.state().waiters[id].user)) return id;
  }
  return std::nullopt;
}

std::vector<WaiterId> find_starters(const Look& look) {
  std::vector<WaiterId> starters;
  for (WaiterId id = 0; id < look.verdicts.size(); ++id) {
    const bool can_start = look.verdicts[id].start() != nullptr;
    if (id != look.own && is_in_own_pool(look, id) && can_start) starters.push_back(id);
  }
  return starters;
}

std::vector<WaiterId> find_obstacles(const Look& look, WaiterId hindered) {
  const policy::Verdict& verdict = look.verdicts[hindered];
  if (const policy::Start* start = verdict.start())
    return start->after ? std::vector{*start->after} : std::vector<WaiterId>{};

  const auto& waiters = look.state().waiters;
  std::vector<WaiterId> obstacles = verdict.wait()->hindered_by;
  for (WaiterId id = 0; id < waiters.size(); ++id) {
    const policy::Start* start = look.verdicts[id].start();
    if (start != nullptr && takes_from(waiters[id], *start, waiters[hindered])) obstacles.push_back(id);
  }
  std::erase(obstacles, hindered);
  return obstacles;
}

std::vector<WaiterId> find_all_obstacles(const Look& look) {
  std::set<WaiterId> obstacles;
  for (WaiterId id = 0; id < look.verdicts.size(); ++id) {
    const bool is_in_pool = is_in_own_pool(look, id);
    // CPUs are the one thing that jobs of different pools compete for.
    const bool may_compete = is_in_pool || look.state().waiters[id].demand.cpu_count > 0;
    const policy::Wait* wait = look.verdicts[id].wait();
    if (wait == nullptr && may_compete) obstacles.insert(id);
    if (wait != nullptr && is_in_pool) obstacles.insert(wait->hindered_by.begin(), wait->hindered_by.end());
  }
  obstacles.erase(look.own);
  return {obstacles.begin(), obstacles.end()};
}

}  // namespace gpuden::queue
