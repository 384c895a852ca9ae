#include "state/activity.hpp"

#include "sys/text.hpp"

namespace gpuden::state {

std::optional<bool> is_idle(const HostState& state, const host::Gpu& gpu) {
  // A job that loads its data, or a person who has just sat down, is not idle yet.
  constexpr sys::Duration kWarmUp = std::chrono::minutes(5);
  const auto& holders = state.status(gpu).holders;
  const host::Usage& usage = gpu.usage;
  const bool has_no_process = usage.computing && usage.computing->empty();
  if (holders.empty() || (!usage.load_percent && !has_no_process)) return std::nullopt;
  const auto is_warm = [&](JobPosition holder) { return state.jobs[holder].age >= kWarmUp; };
  return usage.load_percent.value_or(0) == 0 && std::all_of(holders.begin(), holders.end(), is_warm);
}

std::optional<config::Bytes> memory_of(const HostState& state, JobPosition job) {
  std::optional<config::Bytes> total;
  for (const GpuStatus& status : state.statuses) {
    for (const Tenant& tenant : status.tenants) {
      if (tenant.job == job && tenant.process.memory) total = total.value_or(0) + *tenant.process.memory;
    }
  }
  return total;
}

std::optional<bool> exceeds_share(const HostState& state, JobPosition job) {
  const auto share = state.jobs[job].info.share;
  const auto used = memory_of(state, job);
  if (!share || !used) return std::nullopt;
  return *used > *share;
}

std::vector<Tenant> find_intruders(const HostState& state, const host::Gpu& gpu) {
  const GpuStatus& status = state.status(gpu);
  // A holder's own work may run elsewhere in the process tree: in a notebook, or a container.
  std::vector<std::optional<User>> accounted;
  for (const JobPosition holder : status.holders) accounted.push_back(state.jobs[holder].user);
  std::vector<Tenant> intruders;
  for (const Tenant& tenant : status.tenants) {
    if (tenant.job || !tenant.user || sys::contains(accounted, tenant.user)) continue;
    accounted.push_back(tenant.user);
    intruders.push_back(tenant);
  }
  return intruders;
}

}  // namespace gpuden::state
