#include "policy/claims.hpp"

#include <algorithm>

#include "policy/holdings.hpp"
#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

bool could_use(const Waiter& waiter, GpuId gpu) {
  const auto& candidates = waiter.demand.candidates;
  return std::ranges::any_of(candidates, [&](const Candidate& each) { return each.gpu == gpu; });
}

}  // namespace

std::optional<Claim> Claims::on_gpu(GpuId gpu, const Waiter& waiter) const {
  if (is_reserved_for(state_.gpus[gpu], waiter)) return reserved_[gpu];
  // The user's own sharers must not keep joining a GPU whose end that job awaits.
  const auto limited = first_at_limit(waiter);
  if (limited && could_use(state_.waiters[*limited], gpu)) return Claim{*limited, state_.now};
  return open_[gpu];
}

std::vector<CpuClaim> Claims::on_cpus(const Waiter& waiter) const {
  std::vector<CpuClaim> found;
  for (const CpuClaim& each : cpus_) {
    const Waiter& claimant = state_.waiters[each.claim.by];
    const bool binds = claimant.pool == waiter.pool || each.binds_other_pools;
    if (binds && sys::overlap(claimant.demand.cpus, waiter.demand.cpus)) found.push_back(each);
  }
  return found;
}

std::optional<WaiterId> Claims::first_at_limit(const Waiter& waiter) const {
  const auto found = at_limit_.find(waiter.user);
  if (!waiter.demand.is_under_limit || found == at_limit_.end()) return std::nullopt;
  return found->second;
}

bool Claims::would_be_first_on(GpuId gpu, const Waiter& waiter) const {
  return !open_[gpu] || (is_reserved_for(state_.gpus[gpu], waiter) && !reserved_[gpu]);
}

void Claims::keep_gpu(GpuId gpu, Claim claim) {
  if (!open_[gpu]) open_[gpu] = claim;
  if (is_reserved_for(state_.gpus[gpu], state_.waiters[claim.by]) && !reserved_[gpu])
    reserved_[gpu] = {claim.by, claim.until};
}

void Claims::keep_cpus(CpuClaim claim) {
  const Waiter& claimant = state_.waiters[claim.claim.by];
  const auto covers_it = [&](const CpuClaim& earlier) {
    const Waiter& other = state_.waiters[earlier.claim.by];
    const bool binds_as_many =
        earlier.binds_other_pools || (other.pool == claimant.pool && !claim.binds_other_pools);
    return binds_as_many && earlier.count >= claim.count && other.demand.cpus == claimant.demand.cpus;
  };
  if (std::ranges::none_of(cpus_, covers_it)) cpus_.push_back(claim);
}

void Claims::note_at_limit(WaiterId id) { at_limit_.emplace(state_.waiters[id].user, id); }

}  // namespace gpuden::policy
