#include "queue/sleep.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "ledger/listing.hpp"
#include "sys/format.hpp"

namespace gpuden::test {
namespace {

using namespace std::chrono_literals;
using queue::Circumstances;
using queue::HolderSight;
using queue::WaiterId;
using queue::Wake;
using Jobs = std::vector<WaiterId>;

constexpr sys::Time kNow(1000s);

// Four GPUs. Jobs arrive in the order in which they are added.
struct Ledger {
  ledger::Contents contents{.now = kNow};

  void hold(int gpus) {
    for (int gpu = 0; gpu < gpus; ++gpu) contents.holders.push_back({.job = {.gpus = {std::to_string(gpu)}}});
  }

  ledger::Waiter& add(uid_t user, int gpus, double hours_used = 0) {
    const std::size_t number = contents.waiters.size();
    ledger::WaitingJob job{.info = {.id = format("{:08}", number), .user = user},
                           .ticket = sys::Time(1s * number),
                           .gpus = {{"0"}, {"1"}, {"2"}, {"3"}},
                           .gpu_count = gpus,
                           .order = config::QueueOrder::fair};
    const policy::RecentUse use{.gpu_seconds = 3600 * hours_used, .as_of = kNow};
    return contents.waiters.emplace_back(ledger::Waiter{{.job = std::move(job), .use = use}});
  }

  [[nodiscard]] queue::Look look_of(std::size_t number) const {
    return {contents, contents.waiters[number], {}};
  }

  // Its jobs are named by their numbers, whatever their positions in that look.
  [[nodiscard]] queue::SleepPlan plan_of(std::size_t number, const Circumstances& circumstances = {}) const {
    const queue::Look look = look_of(number);
    queue::SleepPlan plan = queue::plan_sleep(look, queue::find_role(look), circumstances, kNow);
    for (auto* ids : {&plan.starters, &plan.watched, &plan.sounded_out, &plan.moved_up}) {
      for (WaiterId& id : *ids) id = std::stoul(look.contents.waiters[id].job.info.id);
    }
    return plan;
  }
};

TEST(Roles, ALeaderKnowsWhomItHasDisplaced) {
  Ledger ledger;
  ledger.hold(4);
  for (const uid_t user : {1, 2, 2, 1, 1, 3}) ledger.add(user, 1);
  const auto displaced_by = [&](std::size_t number) {
    const queue::Look look = ledger.look_of(number);
    const auto id = queue::find_displaced_leader(look, queue::find_role(look));
    return id ? std::stoi(look.contents.waiters[*id].job.info.id) : -1;
  };
  EXPECT_EQ(displaced_by(0), 3);
  EXPECT_EQ(displaced_by(1), 2);
  EXPECT_EQ(displaced_by(3), -1);
  EXPECT_EQ(displaced_by(5), -1);
}

TEST(Sleep, BehindHeldGpusOnlyALeaderKeepsAClock) {
  Ledger ledger;
  ledger.hold(4);
  ledger.add(1, 1);
  ledger.add(1, 1);
  const auto leader = ledger.plan_of(0, {HolderSight::by_event});
  EXPECT_EQ(leader.watched, Jobs());
  EXPECT_EQ(leader.sleep.next_look, kNow + 1s);
  EXPECT_EQ(ledger.plan_of(0, {HolderSight::by_clock}).sleep.next_look, kNow + 500ms);

  ASSERT_TRUE(queue::waits_only_for_holders(ledger.look_of(1)));
  const auto follower = ledger.plan_of(1, {HolderSight::by_event});
  EXPECT_EQ(follower.watched, Jobs({0}));
  EXPECT_FALSE(follower.sleep.next_look || follower.sleep.next_question);
  EXPECT_TRUE(ledger.plan_of(1, {HolderSight::none}).sleep.next_look);
}

TEST(Sleep, OfManyBehindAWideJobOnlyTheFirstAsksItUnlessInDoubt) {
  Ledger ledger;
  ledger.hold(1);
  ledger.add(1, 4);
  for (int job = 0; job < 3; ++job) ledger.add(2, 1);
  EXPECT_EQ(ledger.plan_of(1).watched, Jobs({0}));
  EXPECT_EQ(ledger.plan_of(3).watched, Jobs({2}));
  EXPECT_EQ(ledger.plan_of(3, {.is_doubtful = true}).watched, Jobs({0, 2}));
  EXPECT_EQ(ledger.plan_of(3, {.has_found_one_stopped = true}).sounded_out, Jobs({0, 1, 2}));
}

TEST(Sleep, ALeaderDecidesFromMemoryOnlyWhileNothingElseHasChanged) {
  const auto wake = [](const queue::Happenings& happened) {
    queue::Sleep sleep{.leads = true, .last_look = kNow};
    return queue::note_happenings(sleep, happened, kNow);
  };
  EXPECT_EQ(wake({}), std::nullopt);
  EXPECT_EQ(wake({.holder_has_ended = true}), Wake::holder_ended);
  EXPECT_EQ(wake({.holder_has_ended = true, .requests = {.note_change = true}}), Wake::news);
  EXPECT_EQ(wake({.holder_has_ended = true, .peers = {.one_is_silent = true}}), Wake::news);
  EXPECT_EQ(wake({.holder_has_ended = true, .peers = {.one_has_left = true}}), Wake::job_left);
}

TEST(Sleep, AHoldersEndMakesAFollowerCheckOnItsPredecessorSoon) {
  queue::Sleep sleep{.rank = 3, .waiters = 10, .last_look = kNow};
  EXPECT_EQ(queue::note_happenings(sleep, {.holder_has_ended = true}, kNow + 1h), std::nullopt);
  EXPECT_EQ(sleep.next_question, kNow + 1h + 106ms);
  EXPECT_TRUE(sleep.next_look);
}

Ledger make_random_ledger() {
  Ledger ledger;
  ledger.hold(*rc::gen::inRange(0, 5));
  for (int jobs = *rc::gen::inRange(1, 12); jobs > 0; --jobs) {
    const uid_t user = *rc::gen::inRange(0, 4);
    ledger.add(user, *rc::gen::inRange(1, 5), user).is_stopped = *rc::gen::inRange(0, 5) == 0;
  }
  return ledger;
}

// This is promise 3: a job that keeps a free GPU from another and is then stopped is found out.
RC_GTEST_PROP(Sleep, WhoeverIsInAnotherJobsWayIsAskedWithinASecond, ()) {
  const Ledger ledger = make_random_ledger();
  std::set<std::string> in_the_way;
  std::set<std::string> asked;
  for (std::size_t number = 0; number < ledger.contents.waiters.size(); ++number) {
    if (ledger.contents.waiters[number].is_stopped) continue;
    const queue::Look look = ledger.look_of(number);
    for (const WaiterId id : queue::find_obstacles(look, look.own))
      in_the_way.insert(look.contents.waiters[id].job.info.id);
    const queue::SleepPlan plan = ledger.plan_of(number);
    if (!plan.sleep.next_question || plan.sleep.next_question > kNow + 700ms) continue;
    for (const WaiterId other : plan.watched) asked.insert(ledger.contents.waiters[other].job.info.id);
  }
  RC_ASSERT(std::ranges::includes(asked, in_the_way));
}

RC_GTEST_PROP(Sleep, ALeaderRemembersEnoughToDecideAsItWouldOnEverything, ()) {
  Ledger ledger = make_random_ledger();
  ledger.contents.waiters[0].is_stopped = false;
  Ledger remembered{queue::remember(ledger.look_of(0))};
  ledger.contents.holders.clear();
  remembered.contents.holders.clear();
  const queue::Look from_memory = remembered.look_of(remembered.contents.waiters.size() - 1);
  RC_ASSERT(from_memory.may_start_at_once() == ledger.look_of(0).may_start_at_once());
}

// A job of a light user keeps all GPUs. Its names are listed while a heavy user's job arrives.
class MissedName : public testing::TestWithParam<int> {};

TEST_P(MissedName, LetsNobodyPass) {
  Ledger ledger;
  const std::string record = ledger::encode(ledger.add(1, 4, 1).job);
  const std::vector names{"job/00000000/w/0/2/" + record.substr(0, 9),
                          "job/00000000/w/1/2/" + record.substr(9),
                          std::string("use/00000000/3600/0/1000000")};
  int listings = 0;
  const ledger::Listing listing = ledger::list_ledger("00000001", [&](const auto& visit) {
    for (int position = 0; position < std::ssize(names); ++position) {
      const bool is_missed = listings == 0 && (GetParam() & 1 << position) != 0;
      if (!is_missed) visit(names[position]);
    }
    ++listings;
  });
  EXPECT_EQ(listings, GetParam() == 0 ? 1 : 2);

  ledger.hold(1);
  const ledger::Waiter newcomer = ledger.add(2, 1, 3);
  ledger.contents.waiters.clear();
  for (const auto& listed : listing.waiting) ledger.contents.waiters.push_back({listed});
  EXPECT_EQ(queue::Look(ledger.contents, newcomer, {}).start(), nullptr);
}

// Each bit is a name. Nothing can tell of a job all of whose names are missed.
INSTANTIATE_TEST_SUITE_P(Any, MissedName, testing::Range(0, 7));

}  // namespace
}  // namespace gpuden::test
