#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "policy/calendar.hpp"
#include "policy/forecast.hpp"
#include "policy/idleness.hpp"
#include "policy/order.hpp"
#include "policy_lab.hpp"

namespace gpuden::test {
namespace {

using Step = policy::Idleness::Step;

void book_at_random(policy::State& state) {
  for (auto& gpu : state.gpus) {
    const sys::Time start = state.now + any_length();
    if (one_in(3)) gpu.bookings.push_back({any_below(kUsers), start, start + any_length()});
  }
}

RC_GTEST_PROP(Calendar, NoJobIsOfferedADrainedGpuOrOneThatIsBookedBeforeItsEnd, ()) {
  Lab lab({});
  book_at_random(lab.state);
  for (auto& gpu : lab.state.gpus) gpu.is_drained = one_in(6);
  const auto verdicts = policy::decide(lab.state);
  for (policy::WaiterId id = 0; id < verdicts.size(); ++id) {
    if (verdicts[id].start() == nullptr) continue;
    const policy::Demand& demand = lab.state.waiters[id].demand;
    const auto limit = demand.grace_to_stop
                           ? sys::Duration(std::min(demand.time_limit.value_or(kGrace), kGrace))
                           : demand.time_limit;
    for (const policy::GpuId gpu : verdicts[id].start()->offered_gpus) {
      RC_ASSERT(!lab.state.gpus[gpu].is_drained);
      for (const auto& booking : lab.state.gpus[gpu].bookings)
        RC_ASSERT(limit && lab.state.now + *limit <= booking.start);
    }
  }
}

RC_GTEST_PROP(Calendar, BookingsStarveNobodyAndBreakNoForecast, ()) {
  Lab lab({.jobs_without_limit = false, .troubles = false});
  book_at_random(lab.state);
  std::map<std::string, sys::Deadline> promised;
  const auto forecast = policy::forecast(lab.state, policy::decide(lab.state));
  for (policy::WaiterId id = 0; id < forecast.size(); ++id) promised[lab.state.waiters[id].id] = forecast[id];
  for (int minute = 0; !lab.state.waiters.empty(); ++minute) {
    RC_ASSERT(minute < 1200);
    lab.start_jobs();
    lab.pass(1min);
  }
  for (const auto& [id, time] : lab.started) RC_ASSERT(time <= promised[id].value_or(time));
}

RC_GTEST_PROP(Promotion, MakesAJobItsUsersFirstAndMovesNoOtherUsersJob, ()) {
  Lab lab({});
  policy::State& state = lab.state;
  for (auto& waiter : state.waiters) waiter.ticket = state.now + (waiter.ticket - state.now) * 1'000'000;
  const auto promoted = static_cast<policy::WaiterId>(any_below(static_cast<int>(state.waiters.size())));
  const auto is_own = [&](policy::WaiterId id) {
    return state.waiters[id].user == state.waiters[promoted].user;
  };

  auto expected = policy::put_in_order(state);
  policy::WaiterId carried = promoted;
  for (auto& place : expected) {
    if (!is_own(place)) continue;
    std::swap(place, carried);
    if (carried == promoted) break;
  }
  for (const auto& [waiter, ticket] : policy::promote(state, promoted)) state.waiters[waiter].ticket = ticket;
  RC_ASSERT(policy::put_in_order(state) == expected);
}

TEST(Calendar, AJobWithoutALimitStartsOnlyIfTheBookingIsOverADayAway) {
  const sys::Time now(1000h);
  const auto closure = [&](sys::Duration until_start) {
    return policy::find_closure({.bookings = {{1, now + until_start, now + until_start + 1h}}}, {.user = 2},
                                now);
  };
  EXPECT_EQ(closure(23h), policy::Reason::booked);
  EXPECT_EQ(closure(25h), std::nullopt);
  EXPECT_EQ(closure(-2h), std::nullopt);
}

class Idle : public testing::Test {
 protected:
  // One sample a minute. It returns the minutes at which something was to be done.
  std::map<int, Step> watch(int minutes, const std::function<policy::LoadSample(int minute)>& sample) {
    std::map<int, Step> steps;
    for (int minute = 1; minute <= minutes; ++minute) {
      const Step step = idleness.note(sys::Time(1min * minute), sample(minute));
      if (step != Step::none) steps[minute] = step;
      if (step == Step::end) break;
    }
    return steps;
  }

  policy::Idleness idleness{sys::Time(), 1h};
};

TEST_F(Idle, ALeaseIsWarnedAndThenEnded) {
  const std::map<int, Step> expected{{61, Step::warn}, {71, Step::end}};
  EXPECT_EQ(watch(500, [](int) { return policy::LoadSample{1, true, 1h}; }), expected);
}

TEST_F(Idle, OneSampleOfUnknownLoadOrOfOneBusyGpuStartsTheCountAnew) {
  const auto sample = [](int minute) {
    if (minute % 100 == 0) return policy::LoadSample{std::nullopt, true, 1h};
    return policy::LoadSample{minute % 100 == 50 ? 0.5 : 1, true, 1h};
  };
  EXPECT_TRUE(watch(500, sample).empty());
  EXPECT_EQ(idleness.footprint().watched, 495 * 60);
  EXPECT_EQ(idleness.footprint().idle, 492.5 * 60);
}

TEST_F(Idle, NothingHappensUnlessSomeoneWaitsThroughTheWarning) {
  const std::map<int, Step> expected{{200, Step::warn}, {300, Step::warn}, {310, Step::end}};
  EXPECT_EQ(watch(500,
                  [](int minute) {
                    return policy::LoadSample{1, minute == 200 || minute >= 300, 1h};
                  }),
            expected);
}

}  // namespace
}  // namespace gpuden::test
