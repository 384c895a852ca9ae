#include <gtest/gtest.h>

#include <cmath>

#include "history/usage_timeline.hpp"
#include "policy/forecast.hpp"
#include "policy/recent_use.hpp"

namespace gpuden::test {
namespace {

using namespace std::chrono_literals;
using policy::Reason;

constexpr double kWeek = 7 * 86400;

class Queue : public testing::Test {
 protected:
  void hold(policy::GpuId gpu, uid_t user, std::optional<sys::Duration> left = {}) {
    policy::Tenant& tenant = state.gpus[gpu].tenants.emplace_back(policy::Tenant{.user = user});
    if (left) tenant.end = state.now + *left;
  }

  policy::Waiter& add(uid_t user, int gpus, std::optional<sys::Duration> limit = {}) {
    state.recent_use.try_emplace(user, 0);
    return state.waiters.emplace_back(policy::Waiter{.id = std::to_string(state.waiters.size()),
                                                     .user = user,
                                                     .ticket = sys::Time(1s * state.waiters.size()),
                                                     .demand = {.candidates = {{0}, {1}, {2}, {3}},
                                                                .gpu_count = gpus,
                                                                .time_limit = limit,
                                                                .may_use_reservations = true,
                                                                .is_under_limit = true}});
  }

  [[nodiscard]] std::vector<std::size_t> places() const {
    std::vector<std::size_t> places;
    for (const auto& verdict : policy::decide(state)) places.push_back(verdict.place);
    return places;
  }

  // Nothing if it starts.
  [[nodiscard]] std::optional<Reason> reason(policy::WaiterId id) const {
    const auto verdicts = policy::decide(state);
    if (verdicts[id].start() != nullptr) return std::nullopt;
    return verdicts[id].wait()->reason;
  }

  policy::State state{.now = sys::Time(1h), .gpus = std::vector<policy::Gpu>(4)};
};

using Places = std::vector<std::size_t>;

TEST_F(Queue, WhoeverHasUsedLeastGoesFirstAndOwnJobsGoByArrival) {
  state.recent_use = {{1, 9000}, {2, 700}};
  for (const uid_t user : {1, 1, 2, 3, 2}) add(user, 4);
  EXPECT_EQ(places(), (Places{4, 5, 2, 1, 3}));
}

TEST_F(Queue, UnderTenGpuMinutesCountAsNone) {
  state.recent_use = {{1, 599}};
  for (const uid_t user : {1, 2, 1}) add(user, 4);
  EXPECT_EQ(places(), (Places{1, 2, 3}));
}

TEST_F(Queue, OneJobThatGoesByArrivalMakesAllDoSoAndNobodyBackfills) {
  state.recent_use = {{1, 9000}};
  hold(0, 9, 1h);
  add(1, 4);
  add(2, 1, 5s);
  add(3, 1).order = policy::QueueOrder::arrival;
  EXPECT_EQ(places(), (Places{1, 2, 3}));
  EXPECT_EQ(reason(1), Reason::jobs_ahead);
}

TEST_F(Queue, AJobBackfillsOnlyIfItEndsBeforeTheFirstCouldStart) {
  hold(0, 9, 1h);
  add(1, 4);
  add(2, 1, 1h + 1s);
  add(2, 1);
  add(2, 1, 1h);
  EXPECT_EQ(reason(0), Reason::gpus_held);
  EXPECT_EQ(reason(1), Reason::jobs_ahead);
  EXPECT_EQ(reason(2), Reason::jobs_ahead);
  EXPECT_EQ(reason(3), std::nullopt);
}

TEST_F(Queue, AJobWithoutALimitIsTakenToEndIn30Minutes) {
  hold(0, 9);
  add(1, 4);
  add(2, 1, 31min);
  add(2, 1, 30min);
  EXPECT_EQ(reason(1), Reason::jobs_ahead);
  EXPECT_EQ(reason(2), std::nullopt);
  EXPECT_EQ(policy::forecast(state, policy::decide(state))[0], std::nullopt);
}

TEST_F(Queue, LimitsGiveAForecast) {
  hold(0, 9, 1h);
  hold(1, 9, 2h);
  add(1, 3, 5h);
  add(2, 1, 3h);
  add(3, 4);
  add(3, 1);
  const std::vector<sys::Deadline> expected{state.now + 1h, state.now + 2h, state.now + 6h, std::nullopt};
  EXPECT_EQ(policy::forecast(state, policy::decide(state)), expected);
}

TEST_F(Queue, AJobAtItsUsersLimitKeepsNothing) {
  state.gpus_per_user = 2;
  hold(0, 1);
  add(1, 2);
  add(2, 2);
  EXPECT_EQ(reason(0), Reason::users_limit);
  EXPECT_EQ(reason(1), std::nullopt);
}

TEST_F(Queue, ABackfillLeavesItsUsersFirstJobRoomWithinTheLimit) {
  state.gpus_per_user = 3;
  hold(0, 9, 1h);
  hold(1, 9, 1h);
  add(1, 3);
  add(1, 1, 1min);
  add(2, 1, 1min);
  EXPECT_EQ(reason(1), Reason::jobs_ahead);
  EXPECT_EQ(reason(2), std::nullopt);
}

TEST_F(Queue, AReservationsOwnerGrowsPastAJobThatWaitsForTheReservation) {
  state.gpus[0].reservation = {1, state.now + 1h};
  add(2, 4);
  add(1, 2);
  EXPECT_EQ(reason(1), std::nullopt);
}

TEST(RecentUse, HalvesEachWeekAndGrowsWhileGpusAreHeld) {
  const policy::RecentUse idle{.gpu_seconds = 1000};
  EXPECT_DOUBLE_EQ(idle.at(sys::Time(24h * 14)), 250);
  const policy::RecentUse busy{.gpus_held = 2};
  EXPECT_NEAR(busy.at(sys::Time(60s)), 120, 0.01);
}

TEST(RecentUse, FadesAsTheMathsLibraryHasIt) {
  for (const double weeks : {0.0, 1e-6, 0.3, 0.999, 1.0, 7.5, 60.0, 1e9})
    EXPECT_NEAR(policy::faded(1, weeks * kWeek), std::exp2(-weeks), std::exp2(-weeks) * 1e-12);
}

TEST(UsageTimeline, CountsAReservationAndAnyNumberOfJobsInItOnce) {
  history::UsageTimeline timeline;
  for (int job = 0; job < 5000; ++job) timeline.add({.started = 1e9 + 100.0 * job, .ran = 30, .gpus = {0}});
  const double now = 1e9 + 500'000;
  double expected = 0;
  for (int job = 0; job < 5000; ++job)
    expected += policy::use_of_span(500'000 - 100.0 * job, 500'000 - 100.0 * job - 30);
  EXPECT_NEAR(timeline.use_at(now), expected, 0.01);
  EXPECT_LE(timeline.gpus[0].size(), 128);

  timeline.add({.started = 1e9, .ran = 500'000, .gpus = {0}});
  EXPECT_NEAR(timeline.use_at(now + kWeek), policy::use_of_span(500'000, 0) / 2, 0.01);
}

TEST(UsageTimeline, CountsAShareAsItsPart) {
  history::UsageTimeline timeline;
  timeline.add({.started = 0, .ran = 100, .gpus = {0}, .fraction = 0.25});
  timeline.add({.started = 50, .ran = 50, .gpus = {0}, .fraction = 0.5});
  timeline.add({.started = 90, .ran = 10, .gpus = {1, 2}});
  EXPECT_NEAR(timeline.use_at(100), 25 + 25 + 20, 0.01);
}

}  // namespace
}  // namespace gpuden::test
