#include "run/hook.hpp"

#include <sys/stat.h>

#include "host/fence_support.hpp"
#include "host/nvidia.hpp"
#include "launch/command.hpp"
#include "launch/fence.hpp"
#include "launch/start.hpp"
#include "launch/workload.hpp"
#include "run/accounting.hpp"
#include "run/exit.hpp"
#include "run/leasing.hpp"
#include "site/handover.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::run {
namespace {

using state::Observation;

// A hook does not see what the job will run.
plan::Workload unknown_workload() { return {.threading = plan::Threading::perhaps_divided}; }

// Thrown where there turns out to be nothing to lease.
struct NoGpus {};

grant::SchedulerJob identify(const grant::Scheduler& scheduler, const Observation& seen) {
  auto id = scheduler.job_id(seen.context());
  if (!id)
    throw sys::Error(format("this is not a {} job", scheduler.title),
                     "`site exec` is for installed hooks to call");
  return {&scheduler, std::move(*id)};
}

Observation within_hooks_grant(Observation seen, const grant::SchedulerJob& job) {
  grant::Context context = seen.context();
  context.in_hook = true;
  grant::Grant grant = grant::read_grant(job, context);
  // Where the scheduler counts no GPUs, the only way to ask for one is to choose a queue that has them.
  const bool can_lease = !site::reads_hooks_output(*job.scheduler);
  if (!grant.gpu_count && grant.queue_has_gpus && can_lease) grant.gpu_count = 1;
  if (!grant.gpu_count) {
    grant.gpu_count = 0;
    if (seen.host.has_discrete_gpu())
      grant.doubt = grant::explain_hiding(job, format("{} does not count GPUs here", job.scheduler->title));
  }
  return state::within_mask(state::within(std::move(grant), std::move(seen)));
}

Observation within_lease(Observation seen, const ledger::RunningJob& lease) {
  host::find_failed_cards(seen.machine, seen.host);
  seen.grant = state::grant_of_lease(seen.host, lease, std::move(seen.grant));
  // A count lowers thread variables that came from the submitter's shell; a share of a lease would not.
  if (seen.grant.cpus) seen.grant.outer_threads.reset();
  return seen;
}

struct HookedJob {
  Observation seen;
  std::optional<hold::Membership> group;  // none for a job without GPUs
};

// The job's later tasks join the lease of its first, and so need not read the grant again.
HookedJob lease_for_job(Observation seen, const grant::SchedulerJob& job, const std::string& program) {
  const Patience patience{.longest = seen.settings.hook_wait};
  const auto found = [&] {
    seen = within_hooks_grant(std::move(seen), job);
    if (seen.grant.gpu_count == 0) throw NoGpus{};
    const sys::Time arrival = sys::Clock::now();
    Allotter allotter(seen, {.fence = config::FenceMode::off}, {{.program = program, .note = job.title()}});
    ledger::Lease lease = wait_for_lease(allotter, patience);
    seen = allotter.seen();
    const ledger::RunningJob running = allotter.allotted().job;
    // How the job has ended is known only to the scheduler.
    return hold::Founding{running, std::move(lease),
                          [&seen, running, arrival] { record_end(seen, running, arrival, {}); }};
  };
  try {
    hold::Membership group = hold::join_group(job.key(), found, patience.deadline());
    Observation inside = within_lease(std::move(seen), group.job);
    return {std::move(inside), std::move(group)};
  } catch (const NoGpus&) {
    return {std::move(seen)};
  }
}

// A job can choose the mechanism, but has no way to do without the fence that the site has asked for.
plan::Request request_fence(const Observation& seen, const Strings& command) {
  plan::Request request;
  const auto needs = launch::read_workload(command, seen.environment).needs;
  const bool mounts =
      needs.contains(plan::Freedom::to_mount) || seen.settings.fence == config::FenceMode::namespaces;
  if (mounts) request.workload.needs.emplace(plan::Freedom::to_mount, "the job");
  return request;
}

// The site asked for it, so a refusal is said, and the job goes on with masks.
void fence_in(const HookedJob& job, const Strings& command, sys::Environment& variables,
              const Listener& listener) {
  const Observation& seen = job.seen;
  host::Host host = seen.host;
  host::read_fence_support(seen.machine, host);
  plan::Allotment allotment;
  if (job.group) allotment.gpus = state::from_ledger_keys(host, job.group->job.gpus);
  const plan::Plan plan =
      plan::make_plan(request_fence(seen, command), allotment, host, seen.grant, seen.environment);
  if (!plan.fence) return;
  if (!allotment.gpus.empty() && host.has(host::kNvidiaName)) launch::load_nvidia_uvm();
  const launch::FenceTrial trial = launch::try_fence(*plan.fence, seen.environment);
  if (!trial.mechanism) return listener.notice("no fence, only masks: " + trial.refusal);
  launch::raise_fence(*trial.mechanism, *plan.fence, seen.environment);
  for (const auto& [name, value] : plan.fence->masks.variables) variables[name] = value;
}

bool input_is_pipe_or_terminal() {
  struct stat status {};
  return isatty(STDIN_FILENO) == 1 || (fstat(STDIN_FILENO, &status) == 0 && S_ISFIFO(status.st_mode));
}

}  // namespace

void become_hooked_job(const grant::Scheduler& scheduler, const Strings& arguments,
                       const Listener& listener) {
  const auto caller = launch::CallerState::take_over();
  host::LiveMachine machine;
  Observation host = state::observe_host(machine);
  const grant::SchedulerJob identity = identify(scheduler, host);
  const auto handover =
      site::plan_handover(scheduler, arguments, host.context(), input_is_pipe_or_terminal());
  const HookedJob job =
      lease_for_job(std::move(host), identity, std::string(sys::base_name(handover.program)));

  auto [variables, unset, notices] = export_grant(job.seen, unknown_workload());
  for (const auto& notice : notices) listener.notice(notice);
  variables["GPUDEN_JOB"] = job.group ? job.group->job.info.id : "";
  if (job.seen.settings.hook_fence) fence_in(job, arguments, variables, listener);
  if (job.group) launch::pass_on(sys::numbers_of(job.group->descriptors));
  const launch::Program program(handover.program, handover.argv, variables, unset);
  caller.restore();
  program.exec();
}

Exports export_hooks_grant(const grant::Scheduler& scheduler) {
  host::LiveMachine machine;
  Observation host = state::observe_host(machine);
  const grant::SchedulerJob job = identify(scheduler, host);
  return export_grant(within_hooks_grant(std::move(host), job), unknown_workload());
}

void report_to_scheduler(const grant::Scheduler& scheduler, const std::exception& failure) {
  const auto report = sys::lookup_filled(sys::current_environment(), "_CONDOR_WRAPPER_ERROR_FILE");
  // It sends the job back to the queue, which helps only when another machine might do better.
  const bool is_commands_fault = exit_code(failure, true) >= exit_code(sys::Error::Kind::not_runnable, true);
  if (report && &scheduler == &grant::kCondor && !is_commands_fault)
    sys::write_file(*report, format("gpuden: {}\n", failure.what()));
}

}  // namespace gpuden::run
