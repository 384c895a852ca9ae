#include "run/dry_run.hpp"

#include "launch/fence.hpp"
#include "plan/choose.hpp"
#include "queue/turn.hpp"
#include "run/per_rank.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::run {
namespace {

plan::Plan plan_for_idle_host(const state::Observation& seen, const plan::Request& request,
                              const plan::Need& need) {
  host::Host idle = seen.host;
  for (auto& gpu : idle.gpus) gpu.usage = {.computing = std::vector<host::GpuProcess>{}};
  const auto gpus = plan::choose_gpus(need, idle, need.candidates).value_or(std::vector<host::GpuIndex>{});
  host::read_near_cpus(seen.machine, idle, gpus);
  const plan::Allotment allotment{gpus, plan::choose_cpus(need.cpu_count, idle, gpus, idle.cpus.allowed),
                                  need.leaves_masks};
  return plan::make_plan(request, allotment, idle, seen.grant, seen.environment);
}

launch::FenceTrial recall_trial(const plan::Fence& fence, const state::Recording& recording) {
  if (recording.fence_refusal) return {.refusal = *recording.fence_refusal};
  return {.mechanism = fence.mechanisms.front()};
}

void try_fence(DryRun& run, const state::Observation& seen) {
  plan::Plan& plan = run.plan;
  const plan::Masks* masks = &plan.masks;
  run.fence_reason = plan.unfenced_because;
  if (plan.fence) {
    const launch::FenceTrial trial = seen.recording ? recall_trial(*plan.fence, *seen.recording)
                                                    : launch::try_fence(*plan.fence, seen.environment);
    if (!trial.mechanism && plan.fence->required) throw sys::Error("cannot fence the job: " + trial.refusal);
    run.is_fenced = trial.mechanism.has_value();
    run.fence_reason = trial.refusal;
    if (trial.mechanism) {
      run.fence_reason =
          format("by {}; it hides {}", plan::name_of(*trial.mechanism), sys::join(plan.fence->hidden, ", "));
      masks = &plan.fence->masks;
    }
  }
  run.variables = plan.variables;
  run.variables.insert(masks->variables.begin(), masks->variables.end());
  if (masks->notice) plan.notices.push_back(*masks->notice);
}

void add_workspace(DryRun& run, const PreparedJob& job, const std::string& id, bool has_gpus) {
  run.variables["GPUDEN_JOB"] = id;
  if (job.seen.recording) {
    run.variables["TMPDIR"] = workspace::temp_folder_path("/tmp", id);
    return;
  }
  workspace::Workspace workspace = plan_workspace(job, id, has_gpus);
  run.variables.merge(workspace.variables);
  for (auto& notice : workspace.notices) run.plan.notices.push_back(std::move(notice));
}

}  // namespace

DryRun rehearse_job(PreparedJob job) {
  if (job.spec.per_rank) assume_ranks_share(job);
  const Identity identity{
      .info = {.id = ledger::new_job_id(), .is_resumable = job.spec.is_resumable, .terms = job.spec.terms},
      .is_detached = job.spec.is_detached,
      .reservation = job.spec.reservation};
  Allotter allotter(job.seen, job.spec.request, identity);
  const auto& recording = job.seen.recording;
  const queue::Rehearsal rehearsal =
      recording ? queue::rehearse_on(recording->ledger, allotter) : queue::rehearse(allotter);

  const state::Observation& seen = allotter.seen();
  const plan::Need& need = allotter.need();
  DryRun run{.starts_now = rehearsal.would_start,
             .standing = allotter.find_standing(rehearsal.contents, {}),
             .host = seen.host,
             .grants_source = seen.grant.source,
             .ruled_out = need.ruled_out};
  run.plan = run.starts_now ? allotter.allotted().plan : plan_for_idle_host(seen, job.spec.request, need);
  workspace::plan_port(run.plan, find_peers(job), seen.environment);
  try_fence(run, seen);
  add_workspace(run, job, identity.info.id, need.gpu_count > 0);
  return run;
}

}  // namespace gpuden::run
