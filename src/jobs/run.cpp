#include "jobs/run.hpp"

#include "jobs/accounting.hpp"
#include "jobs/per_rank.hpp"
#include "launch/command.hpp"
#include "launch/fence.hpp"
#include "launch/front.hpp"
#include "launch/temp_folder.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::jobs {
namespace {

void check_before_waiting(const PreparedJob& job, const Listener& listener) {
  launch::check_command_exists(job.spec.command[0], job.seen.environment);
  if (!job.spec.per_rank && is_one_of_several_ranks(job.seen.environment))
    listener.notice("ranks that wait for each other never start; --per-rank shares the GPUs among them");
}

// All that can be done without a lease, so that no GPU waits for it.
launch::Workspace get_ready(const PreparedJob& job, const std::string& id, bool has_gpus) {
  launch::Workspace workspace = plan_workspace(job, id, has_gpus);
  if (workspace.own_folder) launch::sweep_temp_folders(*workspace.own_folder);
  if (const auto& lasting = job.spec.workspace.lasting_folder) sys::make_folder(*lasting, S_IRWXU);
  const bool loses_setuid = job.spec.request.fence != plan::FenceMode::off || workspace.shown_as_tmp;
  if (has_gpus && loses_setuid && job.seen.host.has(host::kNvidiaName)) launch::load_nvidia_uvm();
  return workspace;
}

void announce(const launch::Job& job, const host::Host& host, const Listener& listener) {
  const plan::Allotment& allotment = job.plan.allotment;
  Started started{
      .id = job.id, .gpus = allotment.gpus, .cpus = allotment.cpus, .threads = job.plan.budget.threads};
  if (!allotment.gpus.empty()) started.model = host.at(allotment.gpus[0]).short_name();
  listener.tell(started);
  for (const auto& notice : job.plan.notices) listener.notice(notice);
  for (const auto& notice : job.workspace.notices) listener.notice(notice);
}

Exit judge(const launch::Outcome& outcome, const JobSpec& spec, const std::string& id) {
  Exit exit = exit_for(outcome);
  if (outcome.end == launch::End::timed_out && spec.time_limit)
    exit.reason =
        format("job {} was ended at its time limit of {}", id, config::format_duration(*spec.time_limit));
  const bool only_seems_successful =
      spec.must_finish && exit.code == 0 && outcome.end != launch::End::natural;
  if (!only_seems_successful) return exit;
  const char* cause = outcome.end == launch::End::cancelled ? "was told to end" : "left work running";
  return {.code = exit_code(sys::Error::Kind::failure, true),
          .reason = format("this is no success, since the command {}", cause)};
}

}  // namespace

Exit run_job(PreparedJob job, const launch::CallerState& caller, const Listener& listener,
             const std::function<void()>& on_lease) {
  const sys::Time arrival = sys::Clock::now();
  const JobSpec& spec = job.spec;
  const Identity identity{.time_limit = spec.time_limit,
                          .program = spec.program.value_or(std::string(sys::base_name(spec.command[0]))),
                          .note = spec.note};
  const Patience patience{spec.longest_wait, listener, [&] { check_before_waiting(job, listener); }};
  std::vector<sys::Fd> companions;  // they last as long as the lease
  if (spec.per_rank) companions = take_ranks_share(job, identity, patience);

  Allotter allotter(job.seen, spec.request, identity);
  launch::Workspace workspace = get_ready(job, identity.id, allotter.need().gpu_count > 0);
  ledger::Lease lease = wait_for_lease(allotter, patience);
  const state::Observation& seen = allotter.seen();
  const ledger::RunningJob& running = allotter.allotted().job;

  plan::Plan plan = allotter.allotted().plan;
  if (sys::Fd port = launch::plan_port(plan, find_peers(job), seen.environment))
    companions.push_back(std::move(port));
  lease.attach(std::move(companions));
  if (on_lease) on_lease();
  const launch::Job ready{.id = identity.id,
                          .command = spec.command,
                          .plan = std::move(plan),
                          .workspace = std::move(workspace),
                          .deadline = running.end(),
                          .wait_all = spec.wait_all,
                          .caller_environment = seen.environment,
                          .caller = caller,
                          .announce = [&] { announce(ready, seen.host, listener); },
                          .notify = [&](const std::string& text) { listener.notice(text); },
                          .record_end =
                              [&](const launch::Outcome& outcome) {
                                return record_end(seen, running, arrival, exit_for(outcome));
                              }};
  return judge(launch::run(ready, std::move(lease)), spec, identity.id);
}

}  // namespace gpuden::jobs
