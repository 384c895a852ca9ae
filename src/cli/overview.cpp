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

const ledger::Job* Overview::holder(const host::Gpu& gpu) const {
  for (const auto& job : jobs_) {
    const auto& record = job.record;
    const std::string& scope = situation_.grant.gpu_scope;
    const bool counts =
        record.gpu_scope == scope || (scope == grant::kHostScope && ledger::is_grant_scope(record.gpu_scope));
    if (record.running && counts && sys::contains(record.gpus, gpu.key())) return &job;
  }
  return nullptr;
}

GpuState Overview::state(const host::Gpu& gpu) const {
  if (holder(gpu) != nullptr) return GpuState::leased;
  if (gpu.unusable_because) return GpuState::unavailable;
  if (plan::find_exclusion(gpu, situation_.settings) != nullptr) return GpuState::excluded;
  return gpu.in_use() ? GpuState::unmanaged : GpuState::free;
}

std::string Overview::describe(const host::Gpu& gpu) const {
  switch (state(gpu)) {
    case GpuState::leased: {
      const ledger::Job& job = *holder(gpu);
      const auto held = age(job);
      return held ? format("{}, {}, {}", owner_name(job), config::format_duration(*held), job.record.program)
                  : owner_name(job);
    }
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

std::string name_gpus(const std::vector<host::GpuIndex>& gpus) {
  return gpus.empty() ? "no GPU" : format("GPU{} {}", gpus.size() > 1 ? "s" : "", host::list_indices(gpus));
}

}  // namespace gpuden::cli
