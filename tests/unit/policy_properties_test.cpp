#include <algorithm>

#include "policy/forecast.hpp"
#include "policy/order.hpp"
#include "policy_lab.hpp"
#include "sys/text.hpp"

namespace gpuden::test {
namespace {

using policy::WaiterId;

constexpr Features kAllEnd{.troubles = false};
constexpr Features kAllHaveLimits{.jobs_without_limit = false, .troubles = false};

// A user who has used more than any other.
constexpr uid_t kHeavyUser = kUsers;

void check_tenants(const policy::Gpu& gpu) {
  policy::Bytes declared = 0;
  for (const auto& tenant : gpu.tenants) {
    RC_ASSERT(tenant.share || gpu.tenants.size() == 1U);
    RC_ASSERT(!gpu.is_barred);
    if (gpu.reservation) RC_ASSERT(tenant.user == gpu.reservation->owner);
    declared += tenant.share.value_or(0);
  }
  RC_ASSERT(declared <= kCapacity);
}

TEST(PolicyProperty, NoGpuIsGivenTwiceAndNoUserPassesTheLimit) {
  EXPECT_TRUE(rc::check([] {
    Lab lab({});
    for (int round = 0; round < 4; ++round) {
      const policy::State before = lab.state;
      lab.start_jobs();
      for (const auto& gpu : lab.state.gpus) check_tenants(gpu);
      for (uid_t user = 0; user < kUsers; ++user) {
        const int allowed =
            std::max(before.limit_of(user).value_or(99), policy::count_held(before.gpus, user));
        RC_ASSERT(policy::count_held(lab.state.gpus, user) <= allowed);
      }
      lab.pass(20min);
    }
  }));
}

TEST(PolicyProperty, JobsThatStartAtOnceAreOfferedDifferentGpus) {
  EXPECT_TRUE(rc::check([] {
    std::set<policy::GpuId> offered;
    for (const auto& verdict : policy::decide(Lab({}).state)) {
      if (verdict.start() == nullptr || verdict.start()->after) continue;
      for (const auto gpu : verdict.start()->offered_gpus) RC_ASSERT(offered.insert(gpu).second);
    }
  }));
}

TEST(PolicyProperty, AJobWaitsOnlyForThoseAheadSoThereIsNoCircle) {
  EXPECT_TRUE(rc::check([] {
    const auto verdicts = policy::decide(Lab({}).state);
    for (const auto& verdict : verdicts) {
      std::vector<WaiterId> awaited;
      if (const auto* wait = verdict.wait()) {
        awaited = wait->hindered_by;
        RC_ASSERT(wait->reason != policy::Reason::jobs_ahead || !awaited.empty());
      } else if (const auto after = verdict.start()->after) {
        awaited = {*after};
      }
      for (const WaiterId other : awaited) RC_ASSERT(verdicts[other].place < verdict.place);
    }
  }));
}

TEST(PolicyProperty, OnAnIdleHostTheFirstJobThatIsNotStoppedStarts) {
  EXPECT_TRUE(rc::check([] {
    policy::State state = Lab({}).state;
    std::fill(state.gpus.begin(), state.gpus.end(), policy::Gpu{});
    std::fill(state.cpus.begin(), state.cpus.end(), policy::Cpu{});
    auto order = policy::put_in_order(state);
    std::erase_if(order,
                  [&](WaiterId id) { return state.waiters[id].is_stopped || state.waiters[id].is_held; });
    RC_PRE(!order.empty());
    RC_ASSERT(policy::decide(state)[order[0]].start() != nullptr);
  }));
}

// Others keep arriving with no use at all, and overtake until their use has grown.
TEST(PolicyProperty, NoJobStarvesWhileJobsEnd) {
  auto settings = rc::detail::configuration().testParams;
  settings.maxSuccess /= 10;
  const auto property = [] {
    Lab lab(kAllEnd);
    std::vector<std::string> early;
    for (const auto& waiter : lab.state.waiters) early.push_back(waiter.id);
    const auto has_started = [&](const std::string& id) { return lab.started.contains(id); };
    for (int round = 0; !std::all_of(early.begin(), early.end(), has_started); ++round) {
      RC_ASSERT(round < 3000);
      if (lab.state.waiters.size() < early.size() + 4) lab.arrive(any_below(kUsers));
      lab.start_jobs();
      for (uid_t user = 0; user < kUsers; ++user)
        lab.state.recent_use[user] += 600.0 * policy::count_held(lab.state.gpus, user);
      lab.pass(10min);
    }
  };
  const auto result = rc::detail::checkTestable(property, rc::detail::TestMetadata{}, settings);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << message.str();
}

TEST(PolicyProperty, BackfillsNeverDelayTheFirstJobPastItsPromise) {
  EXPECT_TRUE(rc::check([] {
    Lab lab({.jobs_without_limit = false, .users_limit = false, .reservations = false, .troubles = false});
    const WaiterId first = policy::put_in_order(lab.state).front();
    const std::string id = lab.state.waiters[first].id;
    const sys::Time promise = policy::decide(lab.state)[first].promise.value_or(lab.state.now);
    RC_PRE(lab.state.waiters[first].demand.gpu_count > 0);
    lab.state.recent_use[kHeavyUser] = 1e9;
    for (lab.start_jobs(); !lab.started.contains(id); lab.start_jobs()) {
      RC_ASSERT(lab.state.now < promise + kGrace);
      if (one_in(8)) lab.arrive(kHeavyUser);
      lab.pass(1min);
    }
  }));
}

TEST(PolicyProperty, ABackfillEndsBeforeThePromiseEvenBesideJobsWithoutALimit) {
  EXPECT_TRUE(rc::check([] {
    const policy::State state = Lab({.users_limit = false, .reservations = false}).state;
    const auto verdicts = policy::decide(state);
    const WaiterId first = policy::put_in_order(state).front();
    const sys::Deadline promise = verdicts[first].promise;
    for (WaiterId id = 0; promise && id < verdicts.size(); ++id) {
      if (verdicts[id].start() == nullptr || verdicts[id].start()->borrows) continue;
      for (const auto& kept : state.waiters[first].demand.candidates) {
        if (std::count(verdicts[id].start()->offered_gpus.begin(), verdicts[id].start()->offered_gpus.end(),
                       kept.gpu) == 0)
          continue;
        RC_ASSERT(state.now + state.waiters[id].demand.time_limit.value_or(9999h) <= *promise);
      }
    }
  }));
}

TEST(PolicyProperty, AJobStartsWithinItsForecast) {
  EXPECT_TRUE(rc::check([] {
    Lab lab(kAllHaveLimits);
    std::map<std::string, sys::Time> forecasts;
    const auto verdicts = policy::decide(lab.state);
    const auto starts = policy::forecast(lab.state, verdicts);
    for (WaiterId id = 0; id < starts.size(); ++id) {
      // One that is about to start may yet lose a race.
      const auto start = starts[id];
      if (start && verdicts[id].wait() != nullptr) forecasts[lab.state.waiters[id].id] = *start;
    }
    for (lab.start_jobs(); !lab.state.waiters.empty(); lab.start_jobs()) lab.pass_to_next_end();
    for (const auto& [id, time] : forecasts) {
      RC_LOG(format("job {} started {} minutes late", id, (lab.started.at(id) - time) / 1min));
      RC_ASSERT(lab.started.at(id) <= time);
    }
  }));
}

// The jobs go one by one, and each waits again at once.
TEST(PolicyProperty, AJobIsStoppedOnlyForAWaiterThatThenStartsAndNoneInTurn) {
  int plans = 0;
  EXPECT_TRUE(rc::check([&] {
    Lab lab({});
    for (int round = 0; round < 12; ++round) {
      lab.arrive(any_below(kUsers));
      lab.start_jobs();
      const auto verdicts = policy::decide(lab.state);
      const auto favoured =
          std::ranges::find_if(verdicts, [](const auto& each) { return !each.wait()->stops.empty(); });
      if (favoured == verdicts.end()) {
        lab.pass(20min);
        continue;
      }
      ++plans;
      RC_LOG(describe(lab.state));
      const policy::Waiter waiter = lab.state.waiters[favoured - verdicts.begin()];
      const Strings stopped = favoured->wait()->stops;
      for (const std::string& id : stopped) {
        RC_ASSERT(lab.leaving.size() <= stopped.size());
        lab.leaving.erase(id);
        lab.stop(id);
        lab.start_jobs();
      }
      RC_ASSERT(std::ranges::count(lab.state.waiters, waiter.id, &policy::Waiter::id) == 0);
      for (const policy::Verdict& verdict : policy::decide(lab.state)) {
        const bool is_turnabout = sys::contains(verdict.wait()->stops, waiter.id);
        RC_ASSERT(!is_turnabout || verdict.place <= favoured->place);
      }
      lab.pass(20min);
    }
  }));
  EXPECT_GT(plans, 0);
}

TEST(PolicyProperty, AHeldJobChangesNoOtherVerdict) {
  EXPECT_TRUE(rc::check([] {
    policy::State state = Lab({.troubles = false}).state;
    state.waiters.back().is_held = true;
    const auto with_it = policy::decide(state);
    RC_ASSERT(with_it.back().start() == nullptr);
    state.waiters.pop_back();
    const auto without = policy::decide(state);
    for (WaiterId id = 0; id < without.size(); ++id)
      RC_ASSERT((with_it[id].start() != nullptr) == (without[id].start() != nullptr));
  }));
}

// Jobs of one length, each long enough to be lasting, keep coming from a user who goes after the wide job's.
TEST(PolicyProperty, AWideJobThatIsSetAsideStartsInTheEnd) {
  EXPECT_TRUE(rc::check([] {
    const sys::Duration length = 25h + 1h * any_below(200);
    policy::State state{
        .now = sys::Time(1000h), .gpus = {4, policy::Gpu{}}, .recent_use = {{1, 0}, {2, 1e9}}};
    for (auto& gpu : state.gpus)
      gpu.tenants = {{.user = 2, .start = state.now - length * any_below(100) / 100}};
    const std::vector<policy::Candidate> all{{0}, {1}, {2}, {3}};
    state.waiters = {{.id = "wide", .user = 1, .ticket = state.now, .demand = {all, 4}},
                     {.id = "next", .user = 2, .ticket = state.now, .demand = {all, 1}}};
    for (auto verdicts = policy::decide(state); verdicts[0].start() == nullptr;
         verdicts = policy::decide(state)) {
      if (const policy::Start* start = verdicts[1].start()) {
        state.gpus[start->assumed_gpus[0]].tenants = {{.user = 2, .start = state.now}};
        continue;
      }
      state.now += length / 12;
      RC_ASSERT(state.now < state.waiters[0].ticket + 3 * length);
      for (auto& gpu : state.gpus)
        std::erase_if(gpu.tenants, [&](const auto& tenant) { return tenant.start <= state.now - length; });
    }
  }));
}

// Each process lists the ledger in an order of its own.
TEST(PolicyProperty, TheVerdictIsTheSameWhoeverComputesIt) {
  EXPECT_TRUE(rc::check([] {
    const policy::State ours = Lab({}).state;
    policy::State theirs = ours;
    const auto gpu_for_them = [&](policy::GpuId gpu) { return ours.gpus.size() - 1 - gpu; };
    std::reverse(theirs.gpus.begin(), theirs.gpus.end());
    for (auto& waiter : theirs.waiters) {
      for (auto& candidate : waiter.demand.candidates) candidate.gpu = gpu_for_them(candidate.gpu);
    }
    for (int size = static_cast<int>(theirs.waiters.size()); size > 1; --size)
      std::swap(theirs.waiters[size - 1], theirs.waiters[any_below(size)]);

    const auto describe = [](const policy::State& state, const auto& rename) {
      std::map<std::string, std::string> described;
      const auto verdicts = policy::decide(state);
      for (WaiterId id = 0; id < verdicts.size(); ++id) {
        std::string text = format("place {}:", verdicts[id].place);
        if (const auto* wait = verdicts[id].wait()) {
          text += format(" waits for {} {}", static_cast<int>(wait->reason), sys::join(wait->stops, " "));
        } else {
          for (const auto gpu : verdicts[id].start()->offered_gpus) text += format(" {}", rename(gpu));
        }
        described[state.waiters[id].id] = text;
      }
      return described;
    };
    RC_ASSERT(describe(ours, gpu_for_them) == describe(theirs, std::identity{}));
  }));
}

}  // namespace
}  // namespace gpuden::test
