#include "queue/roles.hpp"

#include <set>
#include <tuple>

#include "sys/text.hpp"

namespace gpuden::queue {
namespace {

std::vector<WaiterId> team_by_arrival(const ledger::Contents& contents, WaiterId own) {
  const auto& waiters = contents.waiters;
  std::vector<WaiterId> team;
  for (WaiterId id = 0; id < waiters.size(); ++id) {
    const ledger::JobInfo& info = waiters[id].job.info;
    if (!waiters[id].is_stopped && info.gpu_pool == waiters[own].job.info.gpu_pool) team.push_back(id);
  }
  const auto arrival = [&](WaiterId id) { return std::tie(waiters[id].job.ticket, waiters[id].job.info.id); };
  std::sort(team.begin(), team.end(),
            [&](WaiterId left, WaiterId right) { return arrival(left) < arrival(right); });
  return team;
}

bool takes_from(const policy::Waiter& starter, const policy::Start& start, const policy::Waiter& waiter) {
  const auto is_taken = [&](const policy::Candidate& each) {
    return sys::contains(start.assumed_gpus, each.gpu);
  };
  const policy::Demand& demand = waiter.demand;
  const bool share_a_limit = demand.is_under_limit && policy::is_same_user(starter.user, waiter.user);
  return share_a_limit || sys::overlap(start.assumed_cpus, demand.cpus) ||
         std::any_of(demand.candidates.begin(), demand.candidates.end(), is_taken);
}

}  // namespace

Role find_role(const ledger::Contents& contents, WaiterId own) {
  const auto own_user = contents.waiters[own].user();
  Role role;
  std::set<std::optional<uid_t>> users_with_a_leader;
  std::optional<WaiterId> previous;
  std::optional<WaiterId> users_previous;
  for (const WaiterId id : team_by_arrival(contents, own)) {
    const auto user = contents.waiters[id].user();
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

std::vector<WaiterId> find_concerned_leaders(const policy::State& state,
                                             const std::vector<policy::Verdict>& verdicts, const Role& role,
                                             WaiterId own) {
  std::vector<WaiterId> leaders = role.other_leaders;
  const bool concerns_all = role.leads() || !find_obstacles(state, verdicts, own).empty();
  if (!concerns_all)
    std::erase_if(leaders, [&](WaiterId id) { return verdicts[id].place < verdicts[own].place; });
  return leaders;
}

std::vector<WaiterId> find_starters(const policy::State& state, const std::vector<policy::Verdict>& verdicts,
                                    WaiterId own) {
  std::vector<WaiterId> starters;
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    const bool is_in_pool = state.waiters[id].pool == state.waiters[own].pool;
    if (id != own && is_in_pool && verdicts[id].start() != nullptr) starters.push_back(id);
  }
  return starters;
}

std::vector<WaiterId> find_obstacles(const policy::State& state, const std::vector<policy::Verdict>& verdicts,
                                     WaiterId own) {
  const policy::Wait* wait = verdicts[own].wait();
  if (wait == nullptr) {
    const auto after = verdicts[own].start()->after;
    return after ? std::vector{*after} : std::vector<WaiterId>{};
  }
  std::vector<WaiterId> obstacles = wait->hindered_by;
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    const policy::Start* start = verdicts[id].start();
    if (start != nullptr && takes_from(state.waiters[id], *start, state.waiters[own]))
      obstacles.push_back(id);
  }
  std::erase(obstacles, own);
  return obstacles;
}

std::vector<WaiterId> find_all_obstacles(const policy::State& state,
                                         const std::vector<policy::Verdict>& verdicts, WaiterId own) {
  std::set<WaiterId> obstacles;
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    const bool is_in_pool = state.waiters[id].pool == state.waiters[own].pool;
    // CPUs are the one thing that jobs of different pools compete for.
    const bool may_compete = is_in_pool || state.waiters[id].demand.cpu_count > 0;
    const policy::Wait* wait = verdicts[id].wait();
    if (wait == nullptr && may_compete) obstacles.insert(id);
    if (wait != nullptr && is_in_pool) obstacles.insert(wait->hindered_by.begin(), wait->hindered_by.end());
  }
  obstacles.erase(own);
  return {obstacles.begin(), obstacles.end()};
}

}  // namespace gpuden::queue
