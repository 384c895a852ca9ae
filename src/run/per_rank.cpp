#include "run/per_rank.hpp"

#include <unistd.h>

#include "grant/rank.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

struct Team {
  grant::Rank rank;
  plan::Request request;  // for all of this host's ranks together
  plan::Need need;
};

Team find_team(const PreparedJob& job) {
  const plan::Request& request = job.spec.request;
  const state::Observation seen = request.min_memory ? state::with_usage(job.seen) : job.seen;
  const auto rank = grant::find_rank(seen.environment);
  if (!rank)
    throw sys::Error("--per-rank needs a local rank, and no variable gives one",
                     "start it through mpirun, srun or torchrun");
  const auto asked = job.spec.fence.value_or(config::FenceMode::off);
  if (asked != config::FenceMode::off && asked != config::FenceMode::automatic) {
    throw sys::Error("--per-rank cannot fence: ranks must see each other's GPUs to use NVLink",
                     "fence them together: gpuden run -g N -- mpirun gpuden run --per-rank ...");
  }
  if (request.share)
    throw sys::Error("--per-rank and --share do not combine",
                     "ranks already share their GPUs; leave --share out");
  Team team{.rank = *rank, .request = request};
  team.request.cpu_count.reset();
  const auto need_of_team = [&] {
    return plan::determine_need(team.request, seen.host, seen.grant, seen.settings);
  };
  team.need = need_of_team();
  if (team.need.gpu_count > 0) {
    const int available = seen.grant.gpu_count.value_or(
        plan::users_limit(seen.grant, seen.settings).value_or(std::numeric_limits<int>::max()));
    const int wanted =
        request.gpu_count.value_or(std::min(available, static_cast<int>(team.need.candidates.size())));
    team.request.gpu_count = std::min(wanted, rank->size.value_or(wanted));
    team.need = need_of_team();
  }
  return team;
}

// The thread count of one rank, from that of their common lease.
int threads_of_rank(const state::Observation& seen, const Team& team, int gpus) {
  const grant::Grant& grant = seen.grant;
  const int ranks = team.rank.size.value_or(std::max(gpus, team.rank.number + 1));
  if (grant.cpus_per_task && team.rank.is_schedulers_task) return *grant.cpus_per_task;
  if (grant.cpus || grant.outer_threads) return grant.cpus.value_or(grant.outer_threads.value_or(1)) / ranks;
  // Not from the affinity mask, which mpirun has already narrowed to this rank.
  const host::Host& host = seen.host;
  const int all = host.gpus.empty() ? host.cpus.online : host.cpus.online * std::max(gpus, 1) / host.shares();
  return std::min(all, host.cpus.quota.value_or(all)) / ranks;
}

void narrow(PreparedJob& job, const Team& team, const std::string& group, std::vector<host::GpuIndex> gpus) {
  state::Observation& seen = job.seen;
  plan::Request& request = job.spec.request;
  const int threads = std::max(1, threads_of_rank(seen, team, static_cast<int>(gpus.size())));
  gpus = plan::in_order(std::move(gpus), seen.grant.order);
  if (!gpus.empty()) gpus = {gpus[team.rank.number % gpus.size()]};
  grant::Grant& grant = seen.grant;
  // A pool of its own, since ranks may share a GPU.
  grant.gpu_pool = grant::Pool::of_rank(group, team.rank.number);
  grant.gpu_count = static_cast<int>(gpus.size());
  grant.limits = {{gpus, "this rank's share"}};
  grant.cpus_per_task = threads;
  grant.outer_threads.reset();
  request = {.cpu_count = request.cpu_count,
             .host_memory = request.host_memory,
             .fence = config::FenceMode::off,
             .uuids = request.uuids,
             .debuggable = request.debuggable,
             .threads = request.threads,
             .workload = request.workload};
}

}  // namespace

std::vector<sys::Fd> take_ranks_share(PreparedJob& job, const Identity& identity, const Patience& patience) {
  const Team team = find_team(job);
  // Ranks that the scheduler has given different GPUs form different groups.
  const std::string launch = team.rank.launch.empty() ? std::to_string(getppid()) : team.rank.launch;
  const std::string key = format("{} {} {} {}", geteuid(), job.seen.grant.gpu_pool.name(), launch,
                                 host::list_indices(team.need.candidates));
  // Each rank's own limit ends that rank, and ranks may start late, so the common lease promises no end.
  const ledger::JobInfo& own = identity.info;
  const Identity common{
      .info = {.terms = {.grace = own.terms.grace}, .program = own.program, .note = own.note},
      .is_common_to_ranks = true,
      .is_detached = identity.is_detached,
      .reservation = identity.reservation};
  const auto found = [&] { return found_group(job.seen, team.request, common, patience); };
  hold::Membership group = hold::join_group("ranks-" + sys::fingerprint(key), found, std::nullopt);
  narrow(job, team, group.job.info.id, state::from_ledger_keys(job.seen.host, group.job.gpus));
  return std::move(group.descriptors);
}

void assume_ranks_share(PreparedJob& job) {
  Team team = find_team(job);
  team.need.candidates.resize(team.need.gpu_count);
  narrow(job, team, ledger::new_job_id(), team.need.candidates);
}

}  // namespace gpuden::run
