#include "run/run.hpp"

#include <fcntl.h>

#include "hold/logout.hpp"
#include "host/nvidia.hpp"
#include "launch/command.hpp"
#include "launch/fence.hpp"
#include "launch/front.hpp"
#include "run/accounting.hpp"
#include "run/confinement.hpp"
#include "run/entering.hpp"
#include "run/extension.hpp"
#include "run/load_probe.hpp"
#include "run/per_rank.hpp"
#include "run/way_probe.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"
#include "workspace/lasting_folder.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::run {
namespace {

void check_before_waiting(const PreparedJob& job, const Listener& listener) {
  launch::check_command_exists(job.spec.command[0], job.seen.environment);
  if (job.spec.request.is_confined_by_guard) hold::escape_logout();
  if (!job.spec.per_rank && is_one_of_several_ranks(job.seen.environment))
    listener.notice("ranks that wait for each other never start; --per-rank shares the GPUs among them");
}

// All that can be done without a lease, so that no GPU waits for it.
workspace::Workspace get_ready(const PreparedJob& job, const std::string& id, bool has_gpus,
                               std::vector<sys::Fd>& companions) {
  workspace::Workspace workspace = plan_workspace(job, id, has_gpus);
  if (const auto& lasting = job.spec.workspace.lasting_folder) {
    const std::string outer_job = job.seen.grant.gpu_pool.outer_job().value_or("");
    if (sys::Fd lock = workspace::enter_lasting_folder(sys::absolute_path(*lasting), outer_job))
      companions.push_back(std::move(lock));
  }
  if (workspace.own_folder) {
    sys::append(workspace.notices, workspace::remove_stale_temp_folders(*workspace.own_folder));
  }
  // An earlier run under this id has left its folder, which is kept or is still being removed.
  if (job.spec.id && workspace.own_folder && sys::exists(*workspace.own_folder))
    workspace = plan_workspace(job, ledger::new_job_id(), has_gpus);
  if (const auto& multiplexer = job.spec.request.workload.multiplexer) {
    workspace.notices.push_back(
        format("{} hands the command to its server, which either is outside the lease and sees every GPU, or "
               "is ended as a leftover; use `gpuden submit` instead",
               *multiplexer));
  }
  const bool loses_setuid = job.spec.request.fence != config::FenceMode::off || workspace.shown_as_tmp;
  if (has_gpus && loses_setuid && !job.spec.request.is_confined_by_guard &&
      job.seen.host.has(host::kNvidiaName))
    launch::load_nvidia_uvm();
  return workspace;
}

plan::Masks count_and_mask(state::Observation seen, const plan::Plan& plan, bool uuids) {
  if (plan.allotment.gpus.empty()) return plan.masks;
  host::find_failed_cards(seen.machine, seen.host);
  return plan::make_masks(seen.host, plan.allotment.gpus, uuids);
}

void announce(const launch::Job& job, const std::string& label, const host::Host& host,
              const Listener& listener) {
  const plan::Allotment& allotment = job.plan.allotment;
  Started started{.id = label,
                  .gpus = allotment.gpus,
                  .cpus = allotment.cpus,
                  .threads = job.plan.budget.threads,
                  .terms = job.terms};
  if (!allotment.gpus.empty()) started.model = host.at(allotment.gpus[0]).short_name();
  listener.tell(started);
  for (const auto& notice : job.plan.notices) listener.notice(notice);
  for (const auto& notice : job.workspace.notices) listener.notice(notice);
}

std::optional<std::string> explain(const launch::Outcome& outcome, const std::string& id) {
  if (outcome.end == launch::End::timed_out)
    return format("job {} was ended at its time limit of {}", id, outcome.circumstance);
  if (sys::contains(std::array{launch::End::idle, launch::End::crowded_out, launch::End::visited_job_ended},
                    outcome.end))
    return format("job {} was ended: {}", id, outcome.circumstance);
  if (outcome.end == launch::End::out_of_memory) return format("job {} was {}", id, outcome.circumstance);
  if (outcome.end == launch::End::fenced_in) return format("job {} has failed, {}", id, outcome.circumstance);
  if (outcome.end == launch::End::cancelled && !outcome.circumstance.empty())
    return format("job {} was cancelled {}", id, outcome.circumstance);
  return std::nullopt;
}

Exit judge(const launch::Outcome& outcome, const JobSpec& spec, const std::string& id) {
  Exit exit = exit_for(outcome);
  exit.reason = explain(outcome, id);
  exit.end = outcome.end;
  exit.circumstance = outcome.circumstance;
  exit.footprint = outcome.footprint;
  const bool only_seems_successful =
      spec.must_finish && exit.code == 0 && outcome.end != launch::End::natural;
  if (only_seems_successful) {
    exit.code = exit_code(sys::Error::Kind::failure, true);
    exit.reason = exit.reason.value_or("it left work running");
  }
  return exit;
}

}  // namespace

Exit run_job(PreparedJob job, const launch::CallerState& caller, const Listener& listener,
             const RunHooks& hooks) {
  const sys::Time arrival = sys::Clock::now();
  const JobSpec& spec = job.spec;
  const std::string id = spec.id.value_or(ledger::new_job_id());
  const Identity identity{
      .info = {.id = id,
               .is_resumable = spec.is_resumable,
               .terms = spec.terms,
               .program = spec.program.value_or(std::string(sys::base_name(spec.command[0]))),
               .note = spec.note,
               .sweep = spec.sweep},
      .ticket = spec.ticket,
      .is_held = spec.is_held,
      .is_detached = spec.is_detached,
      .reservation = spec.reservation};
  const Patience patience{spec.longest_wait, listener, [&] { check_before_waiting(job, listener); }};
  std::vector<sys::Fd> companions;  // they last as long as the lease
  if (spec.per_rank) companions = take_ranks_share(job, identity, patience);

  Allotter allotter(job.seen, spec.request, identity);
  check_fits_reservation(allotter.describe());
  workspace::Workspace workspace = get_ready(job, id, allotter.need().gpu_count > 0, companions);
  for (const int fd : hooks.inherited)
    companions.emplace_back(sys::checked(fcntl(fd, F_DUPFD_CLOEXEC, 0), "copy a descriptor"));
  ledger::Lease lease = wait_for_lease(allotter, patience);
  const state::Observation& seen = allotter.seen();
  const ledger::RunningJob& running = allotter.allotted().job;

  plan::Plan plan = allotter.allotted().plan;
  if (spec.script) plan.variables[launch::kScriptVariable] = *spec.script;
  if (sys::Fd port = workspace::plan_port(plan, find_peers(job), seen.environment))
    companions.push_back(std::move(port));
  lease.attach(std::move(companions));
  const Anchor anchor = confine_job(allotter, spec.request, lease, listener);
  const sys::Fd visited = spec.visited ? begin_visit(seen, *spec.visited) : sys::Fd();
  std::vector<int> kept_open = hooks.kept_open;
  if (visited) kept_open.push_back(visited.get());
  if (hooks.on_lease) hooks.on_lease(plan.allotment, seen.host);
  const launch::Job ready{
      .id = id,
      .command = spec.command,
      .plan = std::move(plan),
      .workspace = std::move(workspace),
      .start = running.start,
      .terms = running.info.terms,
      .probe = make_load_probe(seen, running),
      .way_probe = make_way_probe(seen, running),
      .check_limit = make_limit_check(seen, running),
      .visited = visited.get(),
      .wait_all = spec.wait_all,
      .has_own_group = spec.has_own_group,
      .is_closed_in_by_guard = spec.request.is_confined_by_guard && !spec.request.guard_opens_all,
      .caller_environment = seen.environment,
      .caller = caller,
      .find_unfenced_masks = [&] { return count_and_mask(seen, ready.plan, spec.request.uuids); },
      .announce = [&] { announce(ready, spec.sweep ? spec.sweep->label() : id, seen.host, listener); },
      .notify = [&](const std::string& text) { listener.notice(text); },
      .tell_end =
          [&](const launch::Outcome& outcome) {
            if (hooks.on_end) hooks.on_end(judge(outcome, spec, id));
          },
      .kept_open = kept_open,
      .record_end =
          [&](const launch::Outcome& outcome) {
            return record_end(seen, running, arrival, exit_for(outcome), outcome.footprint);
          }};
  return judge(launch::run(ready, std::move(lease)), spec, id);
}

}  // namespace gpuden::run
