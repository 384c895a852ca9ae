#include "policy/round.hpp"

#include <algorithm>
#include <limits>

#include "policy/calendar.hpp"
#include "policy/claims.hpp"
#include "policy/expectation.hpp"
#include "policy/holdings.hpp"
#include "policy/order.hpp"
#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

using Candidates = std::vector<Candidate>;

constexpr int kNoLimit = std::numeric_limits<int>::max();

template <typename Test>
Candidates those_that(Candidates candidates, Test passes) {
  std::erase_if(candidates, [&](const Candidate& candidate) { return !passes(candidate); });
  return candidates;
}

// Goes through the queue once, from its first job to its last. A job that starts becomes a tenant for those
// behind it, and one that waits leaves its claims. No job is ever kept back by one behind it, so waiters
// cannot form a circle.
class Round {
 public:
  Round(const State& state, std::optional<WaiterId> favoured)
      : state_(state),
        favoured_(favoured),
        order_(common_order(state)),
        gpus_(state.gpus),
        cpus_(state.cpus),
        claims_(state) {
    for (Gpu& gpu : gpus_) {
      for (Tenant& tenant : gpu.tenants) {
        if (tenant.resumable && !is_in_debt(state, tenant)) tenant.resumable->borrowed_with.reset();
      }
    }
  }

  Verdict decide_for(WaiterId id) {
    const Waiter& waiter = state_.waiters[id];
    if (waiter.is_stopped) return {.outcome = Wait{Reason::stopped}};
    if (waiter.is_held) return {.outcome = Wait{Reason::held}};
    const Candidates with_room = those_that(waiter.demand.candidates, [&](const Candidate& candidate) {
      return has_room(gpus_[candidate.gpu], candidate, waiter);
    });
    if (auto start = try_to_start(waiter, with_room)) {
      move_in(id, *start);
      return {.outcome = std::move(*start)};
    }
    Wait wait = explain(waiter, with_room);
    // Its GPUs are closed to all but its owner, so it has nothing to keep.
    if (waiter.demand.is_booked) return {.outcome = std::move(wait)};
    wanted_by_first_.try_emplace(waiter.user, waiter.demand.gpu_count);
    const sys::Deadline promise = leave_claims(id, wait);
    if (id == favoured_) is_behind_favoured_ = true;
    return {.outcome = std::move(wait), .promise = promise};
  }

 private:
  // How many more GPUs the user's limit allows.
  [[nodiscard]] int allowance_by_holdings(const Waiter& waiter) const {
    const auto limit =
        waiter.demand.is_under_limit && waiter.user ? state_.limit_of(waiter.user) : std::nullopt;
    if (!limit) return kNoLimit;
    // Those of its user's jobs that start in this round may last into a booking too.
    const int held = count_held(gpus_, waiter.user);
    const int booked = count_held_in_bookings(state_, waiter.user,
                                              state_.now + waiter.demand.time_limit.value_or(kClearance));
    const int starting = booked > 0 ? held - count_held(state_.gpus, waiter.user) : 0;
    return std::max(*limit - std::max(held, booked + starting), 0);
  }

  [[nodiscard]] int allowance(const Waiter& waiter) const {
    const int allowed = claims_.first_at_limit(waiter) ? 0 : allowance_by_holdings(waiter);
    if (allowed == kNoLimit || !favoured_ || !is_behind_favoured_) return allowed;
    // At its user's limit, the favoured job would have had others stopped in vain.
    const Waiter& favoured = state_.waiters[*favoured_];
    return favoured.user == waiter.user ? std::max(allowed - favoured.demand.gpu_count, 0) : allowed;
  }

  // A backfilling job must not take its user's first job to the limit, where that would lose what it keeps.
  [[nodiscard]] int allowance_to_backfill(const Waiter& waiter) const {
    const int allowed = allowance(waiter);
    const auto first = wanted_by_first_.find(waiter.user);
    if (allowed == kNoLimit || first == wanted_by_first_.end()) return allowed;
    return std::max(allowed - first->second, 0);
  }

  // Those of the models that have enough for the job, when it may add only `allowed` GPUs to its user's.
  [[nodiscard]] Candidates of_sufficient_models(const Candidates& candidates, const Waiter& waiter,
                                                int allowed) const {
    const auto is_added = [&](const Candidate& each) { return adds_to_holdings(gpus_[each.gpu], waiter); };
    return those_that(candidates, [&](const Candidate& candidate) {
      int added = 0;
      int held = 0;
      for (const Candidate& other : candidates) {
        if (other.model == candidate.model) ++(is_added(other) ? added : held);
      }
      const bool is_beyond_limit = allowed == 0 && is_added(candidate);
      return !is_beyond_limit && held + std::min(added, allowed) >= waiter.demand.gpu_count;
    });
  }

  [[nodiscard]] bool suffice(const Candidates& candidates, const Waiter& waiter, int allowed) const {
    return waiter.demand.gpu_count == 0 || !of_sufficient_models(candidates, waiter, allowed).empty();
  }

  // Cut down so that whatever the job chooses keeps to the limit.
  [[nodiscard]] Candidates make_offer(const Candidates& candidates, const Waiter& waiter, int allowed) const {
    Candidates offer = of_sufficient_models(candidates, waiter, allowed);
    if (allowed >= waiter.demand.gpu_count) return offer;
    std::map<int, int> added;
    return those_that(offer, [&](const Candidate& candidate) {
      return !adds_to_holdings(gpus_[candidate.gpu], waiter) || ++added[candidate.model] <= allowed;
    });
  }

  // A reservation never backfills, since the runs in it may go on after its end.
  [[nodiscard]] bool ends_before(const Waiter& waiter, const Claim& claim) const {
    const Demand& demand = waiter.demand;
    if (order_ != QueueOrder::fair || !demand.time_limit || demand.is_reservation) return false;
    return state_.now + *demand.time_limit <= claim.until;
  }

  [[nodiscard]] bool may_borrow(const Waiter& waiter, const Claim& claim) const {
    return claim.lends && waiter.demand.grace_to_stop && order_ == QueueOrder::fair && !is_behind_favoured_;
  }

  // If the claimant cannot start before this waiter's reservation ends, and the waiter needs that GPU beside
  // its reserved ones, each would wait for the other.
  [[nodiscard]] bool grows_past(const Waiter& waiter, const Candidate& wanted, const Candidates& usable,
                                const Claim& claim) const {
    const auto is_own = [&](const Candidate& each) { return is_reserved_for(gpus_[each.gpu], waiter); };
    const auto is_own_and_alike = [&](const Candidate& each) {
      return is_own(each) && each.model == wanted.model;
    };
    if (std::ranges::none_of(usable, is_own_and_alike)) return false;
    const Waiter& claimant = state_.waiters[claim.by];
    const Candidates without_reserved = those_that(claimant.demand.candidates, [&](const Candidate& each) {
      return !is_own(each) || is_reserved_for(gpus_[each.gpu], claimant);
    });
    return !suffice(without_reserved, claimant, kNoLimit);
  }

  [[nodiscard]] Candidates without_barred(const Candidates& candidates, const Waiter& waiter) const {
    return those_that(candidates,
                      [&](const Candidate& each) { return !is_barred_to(gpus_[each.gpu], waiter); });
  }

  [[nodiscard]] std::vector<CpuId> free_cpus(const Waiter& waiter) const {
    std::vector<CpuId> free = waiter.demand.cpus;
    std::erase_if(free, [&](CpuId cpu) { return cpus_[cpu].tenant.has_value(); });
    return free;
  }

  // The claims that leave the waiter too few of the free CPUs.
  [[nodiscard]] std::vector<Claim> claims_on_cpus(const Waiter& waiter, std::size_t free) const {
    std::vector<Claim> in_the_way;
    for (const CpuClaim& each : claims_.on_cpus(waiter)) {
      const auto left = static_cast<std::ptrdiff_t>(free) - waiter.demand.cpu_count;
      if (left < each.count) in_the_way.push_back(each.claim);
    }
    return in_the_way;
  }

  [[nodiscard]] std::optional<Start> try_to_start(const Waiter& waiter, const Candidates& with_room) const {
    const Demand& demand = waiter.demand;
    if (std::ssize(with_room) < demand.gpu_count) return std::nullopt;
    const Candidates usable = without_barred(with_room, waiter);
    const Candidates unclaimed =
        those_that(usable, [&](const Candidate& each) { return !claims_.on_gpu(each.gpu, waiter); });
    Start start;
    Candidates offer = make_offer(unclaimed, waiter, allowance(waiter));
    if (std::ssize(offer) < demand.gpu_count) {
      const auto may_take = [&](const Candidate& each) {
        const auto claim = claims_.on_gpu(each.gpu, waiter);
        return !claim || ends_before(waiter, *claim) || may_borrow(waiter, *claim) ||
               grows_past(waiter, each, unclaimed, *claim);
      };
      offer = make_offer(those_that(usable, may_take), waiter, allowance_to_backfill(waiter));
      start.backfills = true;
    }
    if (std::ssize(offer) < demand.gpu_count) return std::nullopt;

    start.offered_cpus = free_cpus(waiter);
    if (std::ssize(start.offered_cpus) < demand.cpu_count) return std::nullopt;
    for (const Claim& claim : claims_on_cpus(waiter, start.offered_cpus.size())) {
      if (!ends_before(waiter, claim)) return std::nullopt;
      start.backfills = true;
      start.promise = sys::earliest(start.promise, claim.until);
    }
    for (const Candidate& each : offer) {
      start.offered_gpus.push_back(each.gpu);
      const auto claim = claims_.on_gpu(each.gpu, waiter);
      if (!claim) continue;
      if (ends_before(waiter, *claim)) {
        start.promise = sys::earliest(start.promise, claim->until);
      } else if (may_borrow(waiter, *claim)) {
        start.borrows = true;
      }
    }
    start.assumed_gpus = assume_choice(offer, waiter);
    start.assumed_cpus.assign(start.offered_cpus.begin(), start.offered_cpus.begin() + demand.cpu_count);
    return start;
  }

  // Like the real choice, it prefers reserved and shared GPUs. It knows nothing of how GPUs are linked.
  [[nodiscard]] std::vector<GpuId> assume_choice(Candidates offer, const Waiter& waiter) const {
    std::stable_partition(offer.begin(), offer.end(), [&](const Candidate& each) {
      return gpus_[each.gpu].reservation || !gpus_[each.gpu].tenants.empty();
    });
    std::vector<GpuId> chosen;
    for (const Candidate& each : offer) {
      if (each.model == offer.front().model && std::ssize(chosen) < waiter.demand.gpu_count)
        chosen.push_back(each.gpu);
    }
    return chosen;
  }

  void move_in(WaiterId id, Start& start) {
    const Waiter& waiter = state_.waiters[id];
    for (const auto& [earlier, theirs] : starts_) {
      const bool share_a_limit = allowance_by_holdings(waiter) != kNoLimit &&
                                 is_same_user(waiter.user, state_.waiters[earlier].user);
      if (share_a_limit || sys::overlap(start.offered_gpus, theirs.offered_gpus) ||
          sys::overlap(start.offered_cpus, theirs.offered_cpus))
        start.after = earlier;
    }
    starts_.emplace_back(id, start);

    const Demand& demand = waiter.demand;
    Tenant tenant{.user = waiter.user, .share = demand.share, .start = state_.now};
    if (start.borrows) tenant.resumable = {.borrowed_with = waiter.ticket};
    if (demand.time_limit) tenant.end = state_.now + *demand.time_limit;
    for (const GpuId gpu : start.assumed_gpus) gpus_[gpu].tenants.push_back(tenant);
    for (const CpuId cpu : start.assumed_cpus) cpus_[cpu].tenant = tenant;
  }

  [[nodiscard]] Wait explain(const Waiter& waiter, const Candidates& with_room) const {
    const int allowed = allowance_by_holdings(waiter);
    if (allowed != kNoLimit && !suffice(waiter.demand.candidates, waiter, allowed))
      return {Reason::users_limit};
    if (!suffice(with_room, waiter, kNoLimit)) return {Reason::gpus_held};
    if (!suffice(with_room, waiter, allowed)) return {Reason::users_limit};
    const std::size_t free = free_cpus(waiter).size();
    const bool lacks_cpus = static_cast<int>(free) < waiter.demand.cpu_count;
    const bool is_barred = !suffice(without_barred(with_room, waiter), waiter, allowed);
    if (lacks_cpus) return {is_barred ? Reason::outside_use : Reason::cpus_held};

    Wait wait{is_barred ? Reason::outside_use : Reason::jobs_ahead};
    const auto add = [&](std::optional<WaiterId> other) {
      if (other && !sys::contains(wait.hindered_by, *other)) wait.hindered_by.push_back(*other);
    };
    add(claims_.first_at_limit(waiter));
    for (const Candidate& each : with_room) {
      if (is_barred_to(gpus_[each.gpu], waiter)) add(gpus_[each.gpu].barred_by);
      if (const auto claim = claims_.on_gpu(each.gpu, waiter)) add(claim->by);
    }
    for (const Claim& claim : claims_on_cpus(waiter, free)) add(claim.by);
    return wait;
  }

  // Borrowers do not count, since they leave as soon as the rest have.
  [[nodiscard]] sys::Time expect_start(const Waiter& waiter, const Candidates& candidates) const {
    const EndGuess guess = [&](const Tenant& tenant) {
      return tenant.borrowed_with() ? state_.now : expect_end(state_, tenant);
    };
    std::vector<sys::Time> times;
    for (const Candidate& each : candidates) {
      sys::Time time = time_of_room(gpus_[each.gpu], each, waiter, state_.now, guess);
      const auto claim = claims_.on_gpu(each.gpu, waiter);
      if (claim && !ends_before(waiter, *claim)) time = std::max(time, claim->until);
      times.push_back(time);
    }
    return std::max(time_of_enough(candidates, times, waiter.demand.gpu_count),
                    time_of_cpus(cpus_, waiter.demand, state_.now, guess));
  }

  // Whether it would keep some GPUs while it waits for a lasting job.
  [[nodiscard]] bool is_set_aside(const Waiter& waiter, const Candidates& candidates) const {
    if (waiter.demand.gpu_count < 2 || order_ != QueueOrder::fair) return false;
    const EndGuess guess = [&](const Tenant& tenant) {
      return !tenant.borrowed_with() && is_lasting(state_, tenant, waiter) ? sys::Time::max() : state_.now;
    };
    const Candidates coming = those_that(candidates, [&](const Candidate& each) {
      return time_of_room(gpus_[each.gpu], each, waiter, state_.now, guess) != sys::Time::max();
    });
    return !coming.empty() && !suffice(coming, waiter, kNoLimit);
  }

  sys::Deadline leave_claims(WaiterId id, Wait& wait) {
    const Waiter& waiter = state_.waiters[id];
    const Demand& demand = waiter.demand;
    const auto is_unclaimed = [&](const Candidate& each) {
      return claims_.would_be_first_on(each.gpu, waiter);
    };
    const int allowed = allowance(waiter);
    const bool may_add_a_claim =
        demand.cpu_count > 0 || allowed != kNoLimit || std::ranges::any_of(demand.candidates, is_unclaimed);
    if (!may_add_a_claim) return std::nullopt;

    // It keeps only what it would be allowed to take.
    const Candidates within_reach = of_sufficient_models(demand.candidates, waiter, allowed);
    const bool has_reach = std::ssize(within_reach) >= demand.gpu_count;
    const bool is_first_somewhere = std::ranges::any_of(within_reach, is_unclaimed);
    sys::Deadline promise;
    wait.is_set_aside =
        has_reach && is_first_somewhere && id != favoured_ && is_set_aside(waiter, within_reach);
    if (has_reach && !wait.is_set_aside && (is_first_somewhere || demand.cpu_count > 0)) {
      // One that may give up soon could not wait for a borrower's grace.
      const Claim claim{id, id == favoured_ ? state_.now : expect_start(waiter, within_reach),
                        !waiter.gives_up};
      for (const Candidate& each : within_reach) {
        if (is_unclaimed(each)) wait.kept.push_back(each.gpu);
        claims_.keep_gpu(each.gpu, claim);
      }
      // Claiming every CPU for a job that also waits for GPUs would leave other GPUs idle.
      const int count = demand.gpu_count > 0 ? demand.cpu_count : kNoLimit;
      if (demand.cpu_count > 0) claims_.keep_cpus({claim, count, wait.reason == Reason::cpus_held});
      if (is_first_somewhere) promise = claim.until;
    }
    if (allowed != kNoLimit && (!has_reach || allowed == 0)) claims_.note_at_limit(id);
    return promise;
  }

  const State& state_;
  std::optional<WaiterId> favoured_;
  bool is_behind_favoured_ = false;
  QueueOrder order_;
  std::vector<Gpu> gpus_;
  std::vector<Cpu> cpus_;
  Claims claims_;
  std::map<User, int> wanted_by_first_;  // of each user's jobs that wait
  std::vector<std::pair<WaiterId, Start>> starts_;
};

bool has_closures(const State& state) {
  const auto may_close = [](const Gpu& gpu) {
    return gpu.is_drained || gpu.next_drain || !gpu.bookings.empty();
  };
  const auto names_one = [](const Waiter& waiter) { return waiter.demand.named_reservation.has_value(); };
  return std::ranges::any_of(state.gpus, may_close) || std::ranges::any_of(state.waiters, names_one);
}

// Takes the closed GPUs from the waiter's candidates. The reason, if that leaves it too few.
std::optional<Reason> drop_closed_gpus(const State& state, Waiter& waiter) {
  std::optional<Reason> reason;
  std::map<int, int> open_of_model;
  waiter.demand.candidates = those_that(waiter.demand.candidates, [&](const Candidate& each) {
    const auto closure = is_outside_named_reservation(state, each.gpu, waiter.demand)
                             ? Reason::named_reservation
                             : find_closure(state.gpus[each.gpu], waiter, state.now);
    if (!closure) ++open_of_model[each.model];
    if (closure && reason != Reason::drained) reason = closure;
    return !closure;
  });
  for (const auto& [model, count] : open_of_model) {
    if (count >= waiter.demand.gpu_count) return std::nullopt;
  }
  return reason;
}

std::vector<Verdict> decide_in_order(const State& state, const std::map<WaiterId, Reason>& closed_out,
                                     std::optional<WaiterId> favoured) {
  std::vector<Verdict> verdicts(state.waiters.size());
  std::map<int, std::size_t> places;
  Round round(state, favoured);
  for (const WaiterId id : put_in_order(state)) {
    const auto closure = closed_out.find(id);
    verdicts[id] =
        closure == closed_out.end() ? round.decide_for(id) : Verdict{.outcome = Wait{closure->second}};
    verdicts[id].place = ++places[state.waiters[id].pool];
  }
  return verdicts;
}

}  // namespace

std::vector<Verdict> decide_round(const State& state, std::optional<WaiterId> favoured) {
  if (!has_closures(state)) return decide_in_order(state, {}, favoured);
  State open = state;
  std::map<WaiterId, Reason> closed_out;
  for (WaiterId id = 0; id < open.waiters.size(); ++id) {
    const auto reason = drop_closed_gpus(state, open.waiters[id]);
    if (reason && !open.waiters[id].is_held) closed_out[id] = *reason;
  }
  return decide_in_order(open, closed_out, favoured);
}

}  // namespace gpuden::policy
