#include "cli/activity.hpp"

#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

// A job that loads its data, or a person who has just sat down, is not idle yet.
constexpr sys::Duration kWarmUp = std::chrono::minutes(5);

const ledger::Job* find_job(pid_t pid, const std::vector<const ledger::Job*>& holders) {
  for (const auto& process : holders.empty() ? std::vector<sys::Process>{} : sys::ancestors(pid)) {
    for (const ledger::Job* job : holders) {
      if (process.name == ledger::keeper_title(job->record.id) || process.pid == job->owner.pid) return job;
    }
  }
  return nullptr;
}

}  // namespace

Activity::Activity(const Overview& overview, std::set<host::GpuIndex> recently_busy)
    : overview_(overview), recently_busy_(std::move(recently_busy)) {
  for (const auto& gpu : overview.host().gpus) {
    const auto holders = overview.holders(gpu);
    auto& tenants = tenants_.emplace_back();
    for (const auto& process : gpu.usage.computing.value_or(std::vector<host::GpuProcess>{}))
      tenants.push_back({process, sys::process_owner(process.pid), find_job(process.pid, holders)});
  }
}

std::optional<bool> Activity::is_idle(const host::Gpu& gpu) const {
  const auto holders = overview_.holders(gpu);
  const host::Usage& usage = gpu.usage;
  if (holders.empty() || (!usage.load_percent && !(usage.computing && usage.computing->empty())))
    return std::nullopt;
  const auto is_new = [](const ledger::Job* job) { return !(age(*job) >= kWarmUp); };
  return usage.load_percent.value_or(0) == 0 && !recently_busy_.contains(gpu.index) &&
         std::none_of(holders.begin(), holders.end(), is_new);
}

std::optional<config::Bytes> Activity::memory_of(const ledger::Job& job) const {
  std::optional<config::Bytes> total;
  for (const auto& tenants : tenants_) {
    for (const auto& tenant : tenants) {
      if (tenant.job == &job && tenant.process.memory) total = total.value_or(0) + *tenant.process.memory;
    }
  }
  return total;
}

std::optional<bool> Activity::exceeds_share(const ledger::Job& job) const {
  const auto used = job.record.share ? memory_of(job) : std::nullopt;
  return used ? std::optional(used > job.record.share) : std::nullopt;
}

std::vector<std::string> Activity::remarks() const {
  std::vector<std::string> lines;
  for (const auto& gpu : overview_.host().gpus) {
    const int index = config::number(gpu.index);
    const auto holders = overview_.holders(gpu);
    if (is_idle(gpu) == true) {
      lines.push_back(format("GPU {} is idle; {} has held it for {}.", index, owner_name(*holders.back()),
                             config::format_duration(age(*holders.back()).value_or(kWarmUp))));
    }
    // A holder's own work may run elsewhere in the process tree: in a notebook, or a container.
    std::set<uid_t> accounted;
    for (const ledger::Job* job : holders) accounted.insert(job->owner.uid.value_or(-1));
    for (const auto& [process, uid, job] : tenants(gpu)) {
      if (job != nullptr || !uid || !accounted.insert(*uid).second) continue;
      lines.push_back(format("GPU {} is used outside gpuden by {} (pid {}{}).", index, sys::user_name(*uid),
                             process.pid, process.memory ? ", " + config::format_size(*process.memory) : ""));
    }
  }
  for (const auto& job : overview_.jobs()) {
    if (exceeds_share(job) != true) continue;
    lines.push_back(format("Job {} of {} uses {}, more than the {} that it declared.", job.record.id,
                           owner_name(job), config::format_size(memory_of(job).value_or(0)),
                           config::format_size(job.record.share.value_or(0))));
  }
  return lines;
}

}  // namespace gpuden::cli
