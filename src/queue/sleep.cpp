#include "queue/sleep.hpp"

#include <bit>

#include "policy/order.hpp"
#include "queue/pace.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {
namespace {

// The first of those that stand before this job, by the queue's order or by arrival.
std::vector<WaiterId> jobs_before(const Look& look) {
  constexpr std::size_t kMost = 256;
  const auto& waiters = look.state().waiters;
  std::vector<WaiterId> before;
  for (const WaiterId id : policy::put_in_order(look.state())) {
    const bool is_rival = waiters[id].pool == waiters[look.own].pool && !waiters[id].is_stopped;
    const bool is_ahead = look.verdicts[id].place < look.verdict().place;
    const bool came_earlier = policy::arrived_before(waiters[id], waiters[look.own]);
    if (is_rival && (is_ahead || came_earlier)) before.push_back(id);
  }
  if (before.size() > kMost) before.resize(kMost);
  return before;
}

// A follower learns that it has moved up only when it looks, and until then it checks too seldom for its
// rank.
std::vector<WaiterId> followers_near_the_front(const Role& role) {
  std::vector<WaiterId> near;
  for (std::size_t position = 1; position < role.followers.size(); ++position) {
    if (position <= 4 || std::has_single_bit(position)) near.push_back(role.followers[position]);
  }
  return near;
}

// The first leader asks the obstacles of all, and each other one makes sure that the leader before it is
// awake.
std::vector<WaiterId> watched_by_leader(const Look& look, const Role& role, bool is_doubtful) {
  std::vector<WaiterId> watched = find_obstacles(look, look.own);
  const std::vector<WaiterId> everyones = find_all_obstacles(look);
  if (role.rank == 0) {
    sys::append(watched, everyones);
    return watched;
  }
  if (everyones.empty() && watched.empty()) return {};
  const bool leaves_them_to_first = !is_doubtful && look.start() == nullptr;
  if (leaves_them_to_first) watched.clear();
  watched.push_back(role.other_leaders.at(role.rank - 1));
  return watched;
}

// Of many who have one job in their way, only the first asks it.
std::vector<WaiterId> watched_by_follower(const Look& look, WaiterId predecessor, bool is_doubtful) {
  std::vector<WaiterId> watched = find_obstacles(look, look.own);
  const std::vector<WaiterId> predecessors = find_obstacles(look, predecessor);
  if (!is_doubtful) std::erase_if(watched, [&](WaiterId id) { return sys::contains(predecessors, id); });
  watched.push_back(predecessor);
  return watched;
}

sys::Duration before_leaders_look(const SleepPlan& plan, const Circumstances& circumstances) {
  const bool expects_a_start = !plan.starters.empty();
  const bool has_no_cause_to_wait = circumstances.holders == HolderSight::none && plan.watched.empty();
  const sys::Duration delay = pace::before_leaders_look(
      plan.sleep.rank, plan.sleep.waiters, circumstances.idle_looks, expects_a_start || has_no_cause_to_wait);
  return circumstances.holders == HolderSight::by_clock ? std::min<sys::Duration>(delay, 500ms) : delay;
}

// A follower does not look yet. The leaders see to the GPU, unless they are stopped, so it asks its
// predecessor.
void hasten_follower(Sleep& sleep, sys::Time now) {
  sleep.next_question = now + pace::before_first_question(sleep.rank);
  sleep.next_look =
      sys::earliest(sleep.next_look, now + pace::before_followers_look(sleep.rank, sleep.waiters));
}

}  // namespace

bool waits_only_for_holders(const Look& look) {
  using enum policy::Reason;
  const policy::Wait* wait = look.verdict().wait();
  if (wait == nullptr || !find_starters(look).empty()) return false;
  return wait->reason == gpus_held || wait->reason == cpus_held || wait->reason == users_limit ||
         wait->reason == held;
}

sys::Duration Sleep::between_questions() const {
  return leads ? pace::kBetweenLeadersQuestions : pace::between_followers_questions(rank);
}

SleepPlan plan_sleep(const Look& look, const Role& role, const Circumstances& circumstances, sys::Time now) {
  SleepPlan plan{.starters = find_starters(look),
                 .watched = role.predecessor
                                ? watched_by_follower(look, *role.predecessor, circumstances.is_doubtful)
                                : watched_by_leader(look, role, circumstances.is_doubtful),
                 .sleep = {role.leads(), role.rank, look.contents.waiters.size(), now}};
  // Jobs are often stopped together. Asking many at once keeps their delays from adding up.
  if (circumstances.has_found_one_stopped) plan.sounded_out = jobs_before(look);
  const bool has_just_come_to_rest = circumstances.idle_looks == 1;
  if (role.leads() && role.rank == 0 && has_just_come_to_rest) plan.moved_up = followers_near_the_front(role);

  const bool sleeps_until_holder_ends = !role.leads() && circumstances.holders != HolderSight::none;
  if (sleeps_until_holder_ends) return plan;
  Sleep& sleep = plan.sleep;
  if (!plan.watched.empty()) sleep.next_question = now + sleep.between_questions();
  sleep.next_look = now + (role.leads() ? before_leaders_look(plan, circumstances)
                                        : pace::before_followers_look(sleep.rank, sleep.waiters));
  return plan;
}

std::optional<Wake> note_happenings(Sleep& sleep, const Happenings& happened, sys::Time now) {
  const PeerNews& peers = happened.peers;
  if (happened.requests.note_change) {
    sleep.is_outdated = true;
    const sys::Time soon = sleep.last_look + pace::between_looks_for_news(sleep.rank, sleep.waiters);
    sleep.next_look = sys::earliest(sleep.next_look, soon);
  }
  if (peers.one_fell_silent || peers.one_is_back) return Wake::news;

  if (happened.holder_has_ended && !peers.one_has_left) {
    const bool can_trust_memory = !sleep.is_outdated && !peers.one_is_silent;
    if (sleep.leads) return can_trust_memory ? Wake::holder_ended : Wake::news;
    hasten_follower(sleep, now);
  }
  if (happened.requests.look_again) return Wake::nudged;
  if (peers.one_has_left) return Wake::job_left;
  return std::nullopt;
}

// Its user's later jobs cannot change its own verdict, and there may be thousands.
ledger::Contents remember(Look look) {
  const ledger::WaitingJob own = look.contents.waiters[look.own].job;
  std::erase_if(look.contents.waiters, [&](const ledger::Waiter& each) {
    const bool is_in_same_line = each.job.info.user == own.info.user && each.job.order == own.order;
    return is_in_same_line && each.job.ticket > own.ticket && !each.job.is_booked;
  });
  look.contents.waiters.shrink_to_fit();
  return std::move(look.contents);
}

}  // namespace gpuden::queue
