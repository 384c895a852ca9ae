#include "run/confinement.hpp"

#include <sys/sysinfo.h>

#include "guard/client.hpp"
#include "guard/scope.hpp"
#include "plan/need.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::run {
namespace {

using Kind = guard::Request::Kind;

void ask_guard(Kind kind, const Allotter& allotter, const ledger::Lease& lease, config::Bytes memory = 0) {
  const ledger::JobInfo& info = allotter.allotted().job.info;
  const auto grace = std::chrono::ceil<std::chrono::seconds>(info.terms.grace_or_usual());
  guard::ask({.kind = kind,
              .shares = static_cast<std::uint16_t>(info.share ? 1 : 0),
              .grace_seconds = static_cast<std::uint32_t>(grace.count()),
              .memory_bytes = memory,
              .gpu_memory_mib = static_cast<std::uint32_t>(info.share.value_or(0) / config::kMiB)},
             lease.proofs());
}

// A job without a GPU gets as much as one with one, and a sharer its part.
std::optional<config::Bytes> default_memory(const Allotter& allotter, const plan::Request& request) {
  constexpr double kForJobs = 0.9;  // of the host's
  const state::Observation& seen = allotter.seen();
  const auto& setting = seen.settings.memory_per_gpu;
  struct sysinfo system {};
  if (!setting || sysinfo(&system) != 0) return std::nullopt;
  const double all = static_cast<double>(system.totalram) * system.mem_unit;
  const double each =
      setting->size ? static_cast<double>(*setting->size) : kForJobs * all / std::max(seen.host.shares(), 1);
  const auto& gpus = allotter.allotted().plan.allotment.gpus;
  double count = std::max(static_cast<double>(gpus.size()), 1.0);
  if (request.share && !gpus.empty())
    count = static_cast<double>(*request.share) /
            static_cast<double>(std::max(plan::capacity(seen.host.at(gpus[0]), seen.grant), *request.share));
  return std::max(static_cast<config::Bytes>(each * count), config::kLeastHostMemory);
}

Anchor limit_by_users_systemd(config::Bytes memory, const Allotter& allotter) {
  const grant::Grant& grant = allotter.seen().grant;
  if (!grant.source.empty()) throw sys::Error(format("it would take the job out of {}", grant.source));
  auto anchor = std::make_unique<sys::AskedChild>([] { return std::string(); });
  const std::string name = format("gpuden-{}-{}.scope", allotter.allotted().job.info.id, getpid());
  const std::string cgroup =
      guard::start_scope(guard::Manager::user, name, getpid(), guard::limit_memory(memory));
  if (!sys::exists(format("/sys/fs/cgroup{}/memory.max", cgroup)))
    throw sys::Error("your own systemd may not limit memory on this host");
  return anchor;
}

}  // namespace

Anchor confine_job(const Allotter& allotter, const plan::Request& request, const ledger::Lease& lease,
                   const Listener& listener) {
  if (request.is_confined_by_guard) {
    try {
      const auto memory = request.host_memory ? request.host_memory : default_memory(allotter, request);
      ask_guard(request.guard_opens_all ? Kind::open_job : Kind::job, allotter, lease, memory.value_or(0));
      if (request.share) guard::ask_lookout();  // which caps its GPU memory first
    } catch (const sys::Error& error) {
      if (!allotter.allotted().job.gpus.empty()) throw;
      listener.notice(format("the job has no scope and no memory limit, since {}", error.what()));
    }
    return nullptr;
  }
  open_to_owner(allotter, lease);
  try {
    if (request.host_memory) return limit_by_users_systemd(*request.host_memory, allotter);
  } catch (const sys::Error& error) {
    listener.notice(format("--mem is not applied: {}", error.what()));
  }
  return nullptr;
}

void open_to_owner(const Allotter& allotter, const ledger::Lease& lease) {
  const ledger::RunningJob& job = allotter.allotted().job;
  const bool takes_from_host =
      job.info.gpu_pool.is(grant::Pool::Kind::host) || job.info.gpu_pool.is(grant::Pool::Kind::grant);
  if (allotter.seen().host.is_guarded && takes_from_host && !job.gpus.empty())
    ask_guard(Kind::opening, allotter, lease);
}

}  // namespace gpuden::run
