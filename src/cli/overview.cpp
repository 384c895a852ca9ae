#include "cli/overview.hpp"

#include "plan/need.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

std::string describe_outside_use(const host::Gpu& gpu) {
  if (!gpu.usage.computing || gpu.usage.computing->empty()) return "outside gpuden: memory in use";
  const auto& processes = *gpu.usage.computing;
  const auto owner = sys::process_owner(processes[0].pid);
  return format("outside gpuden: {}pid {}{}", owner ? sys::user_name(*owner) + ", " : "", processes[0].pid,
                processes.size() > 1 ? format(" +{}", processes.size() - 1) : "");
}

std::string describe_holder(const std::vector<const ledger::Job*>& holders) {
  const ledger::Job& job = *holders[0];
  if (const auto left = time_left(job))
    return format("{}, reserved, {} left", owner_name(job), config::format_duration(*left));
  const auto held = age(job);
  if (!held) return owner_name(job);
  return format("{}, {}, {}{}", owner_name(job), config::format_duration(*held), job.record.program,
                time_left(*holders.back()) ? ", reserved" : "");
}

std::string describe_sharers(const std::vector<const ledger::Job*>& holders) {
  std::vector<std::string> users;
  config::Bytes declared = 0;
  for (const ledger::Job* job : holders) {
    declared += job->record.share.value_or(0);
    if (!sys::contains(users, owner_name(*job))) users.push_back(owner_name(*job));
  }
  return format("{} share{} {}", sys::join(users, ", "), users.size() == 1 ? "s" : "",
                config::format_size(declared));
}

}  // namespace

Overview::Overview(const Situation& situation, ledger::Jobs which) : situation_(situation) {
  const std::string& scope = situation.grant.gpu_scope;
  std::vector<host::GpuIndex> all;
  for (const auto& gpu : host().gpus) all.push_back(gpu.index);
  jobs_ = ledger::take_census(scope, ledger_keys(host(), all), which);
  std::erase_if(jobs_, [&](const ledger::Job& job) {
    return job.record.gpu_scope != scope && (scope.starts_with(grant::kPretendScope) ||
                                             job.record.gpu_scope.starts_with(grant::kPretendScope));
  });
}

std::vector<const ledger::Job*> Overview::holders(const host::Gpu& gpu) const {
  std::vector<const ledger::Job*> found;
  for (const auto& job : jobs_) {
    const auto& record = job.record;
    const std::string& scope = situation_.grant.gpu_scope;
    const bool counts =
        record.gpu_scope == scope || (scope == grant::kHostScope && ledger::is_grant_scope(record.gpu_scope));
    if (record.running && counts && sys::contains(record.gpus, gpu.key())) found.push_back(&job);
  }
  // The census has checked the records of our scope against the lease. A scheduler's job is taken at its
  // word.
  const auto rank = [&](const ledger::Job* job) {
    return std::pair(job->record.gpu_scope != situation_.grant.gpu_scope,
                     job->record.reserved_for.has_value());
  };
  std::stable_sort(found.begin(), found.end(),
                   [&](const auto* left, const auto* right) { return rank(left) < rank(right); });
  return found;
}

GpuState Overview::state(const host::Gpu& gpu) const {
  if (const auto jobs = holders(gpu); !jobs.empty())
    return jobs[0]->record.share ? GpuState::shared : GpuState::leased;
  if (gpu.unusable_because) return GpuState::unavailable;
  if (plan::find_exclusion(gpu, situation_.settings) != nullptr) return GpuState::excluded;
  return gpu.in_use() ? GpuState::unmanaged : GpuState::free;
}

std::string Overview::describe(const host::Gpu& gpu) const {
  switch (state(gpu)) {
    case GpuState::leased:
      return describe_holder(holders(gpu));
    case GpuState::shared:
      return describe_sharers(holders(gpu));
    case GpuState::unavailable:
      return "unavailable: " + gpu.unusable_because.value_or("");
    case GpuState::excluded:
      return "excluded by " + plan::find_exclusion(gpu, situation_.settings)->file;
    case GpuState::unmanaged:
      return describe_outside_use(gpu);
    case GpuState::free:
      break;
  }
  return gpu.drives_display() ? "free, has a display" : "free";
}

std::optional<std::string> Overview::outer_job(const ledger::Job& job) {
  const std::string id = job.record.gpu_scope.substr(0, job.record.gpu_scope.find('.'));
  return ledger::is_job_id(id) ? std::optional(id) : std::nullopt;
}

std::string owner_name(const ledger::Job& job) {
  return job.owner.uid ? sys::user_name(*job.owner.uid) : "unknown";
}

std::optional<sys::Duration> age(const ledger::Job& job) {
  if (job.record.since == sys::Time{}) return std::nullopt;
  return std::chrono::floor<std::chrono::seconds>(
      std::max(sys::Clock::now() - job.record.since, sys::Duration{}));
}

std::optional<sys::Duration> time_left(const ledger::Job& job) {
  const ledger::Record& record = job.record;
  if (!record.running || !record.reserved_for) return std::nullopt;
  return std::chrono::ceil<std::chrono::seconds>(
      std::max(record.since + *record.reserved_for - sys::Clock::now(), sys::Duration{}));
}

std::string name_gpus(const std::vector<host::GpuIndex>& gpus) {
  return gpus.empty() ? "no GPU" : format("GPU{} {}", gpus.size() > 1 ? "s" : "", host::list_indices(gpus));
}

}  // namespace gpuden::cli
