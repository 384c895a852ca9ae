#include "run/preparation.hpp"

#include "grant/rank.hpp"
#include "launch/allocators.hpp"
#include "launch/fence.hpp"
#include "launch/multiplexer.hpp"
#include "launch/private_tmp.hpp"
#include "launch/workload.hpp"
#include "run/entering.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

void check_request(const plan::Request& request) {
  const bool chooses_gpus = !request.gpu_ids.empty() || request.model || request.min_memory;
  if (request.gpu_count == 0 && chooses_gpus) {
    throw sys::usage_error("-g 0 asks for no GPU, but -G, --model or --min-mem chooses one",
                           "leave one of them out");
  }
  if (request.share && request.gpu_count.value_or(1) != 1)
    throw sys::usage_error("--share takes part of one GPU", "leave -g out");
}

// A runtime that ignores every thread variable is kept to the grant by pinning.
std::optional<int> cpus_to_pin(const workspace::OpenclSetup& setup, const state::Observation& seen) {
  const auto granted = seen.grant.cpus_per_task ? seen.grant.cpus_per_task : seen.grant.cpus;
  const bool could_take_more = granted && *granted < std::ssize(seen.host.cpus.allowed);
  return setup.needs_pinning() && could_take_more ? granted : std::nullopt;
}

config::FenceMode settle_fence_mode(const JobSpec& spec, const state::Observation& seen) {
  const bool insists = spec.fence && spec.fence != config::FenceMode::automatic;
  // NCCL needs a rank to see its peers' GPUs.
  if (!insists && is_one_of_several_ranks(seen.environment)) return config::FenceMode::off;
  return spec.fence.value_or(seen.settings.fence);
}

bool is_granted_all_gpus(const PreparedJob& job) {
  const plan::Request& request = job.spec.request;
  const bool codes_video = request.fence == config::FenceMode::automatic &&
                           request.workload.needs.contains(plan::Freedom::to_code_video);
  const bool asks = codes_video || job.spec.fence == config::FenceMode::off;
  return asks && sys::contains(job.seen.settings.video_users, sys::user_name(geteuid()));
}

}  // namespace

bool is_one_of_several_ranks(const sys::Environment& environment) {
  try {
    return grant::find_rank(environment).value_or(grant::Rank{}).size != 1;
  } catch (const sys::Error&) {
    return false;
  }
}

bool lacks_driver(const state::Observation& host, const plan::Request& request) {
  return host.host.gpus.empty() && host.host.driver_problem && request.gpu_count != 0;
}

PreparedJob prepare_request(state::Observation host, JobSpec spec) {
  plan::Request& request = spec.request;
  check_request(request);
  if (request.share) {
    request.gpu_count = 1;
    // The ledger counts in MiB.
    request.share = (*request.share + config::kMiB - 1) / config::kMiB * config::kMiB;
  }

  state::Observation seen = state::within_own_grant(std::move(host));
  if (spec.visited) prepare_visit(seen, spec);
  if (request.debuggable) seen = state::with_watchdogs(std::move(seen));
  if (request.gpu_count != 0) seen = state::within_mask(std::move(seen));
  request.fence = settle_fence_mode(spec, seen);
  request.has_private_tmp = spec.workspace.private_tmp;
  std::optional<workspace::OpenclSetup> opencl;
  if (spec.opencl_place) opencl = workspace::find_opencl(*spec.opencl_place);
  if (opencl && !request.cpu_count) request.cpu_count = cpus_to_pin(*opencl, seen);
  return {std::move(seen), std::move(spec), std::move(opencl)};
}

PreparedJob prepare_job(state::Observation host, JobSpec spec) {
  PreparedJob job = prepare_request(std::move(host), std::move(spec));
  const sys::Environment& environment = job.seen.environment;
  if (job.spec.command.empty())
    job.spec.command = {sys::lookup_filled(environment, "SHELL").value_or("/bin/sh")};
  const auto& script = job.spec.script;
  const auto command = script ? Strings{"bash", "-c", *script} : job.spec.read_as.value_or(job.spec.command);
  launch::check_work_stays(command, environment, job.spec.wait_all);
  job.spec.request.workload = launch::read_workload(command, environment);
  if (job.spec.request.share || job.seen.grant.outer_share)
    launch::note_allocators(job.spec.request.workload, command, environment);
  // Inside another job, or a scheduler's, it stays in that one's cgroup.
  job.spec.request.is_confined_by_guard =
      job.seen.host.is_guarded && job.seen.grant.source.empty() && !job.spec.per_rank;
  job.spec.request.guard_opens_all = job.spec.request.is_confined_by_guard && is_granted_all_gpus(job);
  return job;
}

workspace::Peers find_peers(const PreparedJob& job) {
  if (job.spec.per_rank || is_one_of_several_ranks(job.seen.environment))
    return workspace::Peers::elsewhere_on_host;
  const bool is_one_part = job.seen.grant.spans_hosts || job.spec.request.workload.meets_others;
  return is_one_part ? workspace::Peers::on_other_hosts : workspace::Peers::within_job;
}

workspace::Workspace plan_workspace(const PreparedJob& job, const std::string& id, bool has_gpus) {
  const state::Observation& seen = job.seen;
  auto opencl = job.opencl;
  if (opencl && has_gpus) workspace::add_installed_runtimes(*opencl, seen.environment);
  if (job.spec.workspace.private_tmp) {
    // Found out now, rather than after hours in the queue.
    const auto refusal = launch::try_in_child([&] { const launch::Namespaces trial(seen.environment); });
    if (refusal) throw launch::private_tmp_refused(*refusal);
  }
  return workspace::plan_workspace(job.spec.workspace, std::move(opencl),
                                   {id, seen.environment, seen.grant.scratch, !seen.grant.key.empty()});
}

}  // namespace gpuden::run
