#include "backend/rerun.hpp"

#include "batch/sweep_plan.hpp"
#include "hold/detach.hpp"
#include "launch/named_script.hpp"
#include "ledger/runner_names.hpp"
#include "plan/masks.hpp"
#include "run/lasting.hpp"
#include "run/leasing.hpp"
#include "run/preparation.hpp"
#include "state/observation.hpp"
#include "sys/format.hpp"

namespace gpuden::backend {
namespace {

using state::SubmittedJob;
using store::State;
using Kind = batch::Selection::Kind;

void check_failed_in_live_sweep(const Rerun& wish) {
  const state::SweepProgress progress(wish.job);
  for (const std::size_t line : wish.selection.lines) {
    if (!state::has_failed(progress.status_of(line)))
      throw sys::Error(format("{}.{} has not failed, and its sweep has not ended", wish.job.id(), line));
  }
}

// False if the sweep is just ending.
bool hand_to_live_sweep(const Rerun& wish) {
  check_failed_in_live_sweep(wish);
  std::set<std::size_t> lines = wish.selection.lines;
  if (wish.selection.kind == Kind::failed) lines = {0};  // which stands for all of them
  if (wish.selection.kind == Kind::lost) {
    batch::select(wish.selection, wish.job, state::SweepProgress(wish.job))
        .for_each([&](const config::ListedCommand& command) { lines.insert(command.line); });
  }
  for (const std::size_t line : lines) {
    const ledger::ControlMessage message{.kind = ledger::ControlMessage::Kind::rerun,
                                         .amount = static_cast<std::int64_t>(line)};
    const ledger::Reply reply = ledger::send_control(ledger::contact_runner(wish.job.id()), message, 10s);
    if (reply.kind == ledger::Reply::Kind::later) return false;
    if (reply.kind != ledger::Reply::Kind::done)
      throw sys::Error(format("sweep {} does not answer", wish.job.id()));
  }
  // It answers again only once it has noted them, so a `wait` that follows does not see the old result.
  ledger::send_control(ledger::contact_runner(wish.job.id()), {.kind = ledger::ControlMessage::Kind::ticket},
                       10s);
  return true;
}

// A runner stores the result a moment before it lets its name go.
void await_runners_exit(const std::string& id) {
  const ledger::Contact runner = ledger::contact_runner(id);
  if (runner.connection) sys::await_readable(runner.connection.get(), sys::from_now(6s));
}

// A job or a scheduler gives these to what is submitted inside it.
bool is_from_outer_job(std::string_view name) {
  const auto starts_it = [&](std::string_view start) { return name.starts_with(start); };
  return plan::hide_every_gpu().contains(name) ||
         sys::is_one_of(name, "GPUDEN_JOB GPUDEN_GPUS GPUDEN_UUIDS GPUDEN_GRANT TMPDIR NSYS_TMPDIR JOB_ID") ||
         std::ranges::any_of(sys::words("SLURM_ PBS_ LSB_ SGE_ FLUX_ _CONDOR_"), starts_it);
}

// A mask counts the GPUs of the job that it was set in. So between jobs, the caller's takes its place.
sys::Environment find_environment(const store::Description& job, bool is_nested_now) {
  sys::Environment environment = job.environment;
  const bool was_nested = job.is_nested || environment.contains("GPUDEN_JOB");
  if (!was_nested && !is_nested_now) return environment;
  std::erase_if(environment, [](const auto& variable) { return is_from_outer_job(variable.first); });
  for (const auto& [name, value] : sys::current_environment()) {
    if (is_from_outer_job(name)) environment[name] = value;
  }
  return environment;
}

void check_new_options(const SubmittedJob& job, const plan::Options& options,
                       const state::Observation& host) {
  if (job.description.sweep)
    return batch::check_commands(host, batch::plan_sweep(host, {options}).spec, job.read_commands());
  if (!batch::must_await_driver(host, options.request)) run::check_job(run::prepare_request(host, {options}));
}

// With the new options, and its script as it is now.
store::Description renew(const Rerun& rerun, const RerunRequest& request, const state::Observation& host) {
  store::Description description = rerun.job.folder.read_description(store::Reading::whole);
  const bool has_new_options = request.amend && !rerun.follows_another;
  if (has_new_options) {
    request.amend(description.options, description.extras);
    check_new_options(rerun.job, description.options, host);
  }
  std::optional<std::string> script;
  if (const auto& kept = description.script)
    script =
        launch::copy_script(kept->path.starts_with('/') ? kept->path : description.folder + "/" + kept->path);
  if (has_new_options || script) rerun.job.folder.amend(description, script);
  return description;
}

}  // namespace

Submitted start_again(Rerun rerun, const RerunRequest& request, const run::Listener& listener) {
  hold::check_can_detach();
  const store::Store store(sys::current_environment());
  SubmittedJob& job = rerun.job;
  const bool takes_control = !job.is_over() && job.description.sweep && rerun.selection.kind != Kind::all;
  if (takes_control && request.amend)
    throw sys::Error(format("sweep {} has not ended, so it cannot take new options", job.id()),
                     "wait for it first");
  if (takes_control && hand_to_live_sweep(rerun)) return {job.id(), job.status.state};
  if (takes_control || store::is_final(job.status.state)) await_runners_exit(job.id());
  if (takes_control) job = state::read_submitted_job(store, job.id());
  if (!store::is_final(job.status.state))
    throw sys::Error(format("job {} has not ended", job.id()), "cancel it first");

  host::LiveMachine machine;
  const state::Observation host = state::observe_host(machine);
  const std::string within = state::find_grant(host).source;
  if (within.empty()) run::prepare_job_to_last(job.description.folder, listener);
  const store::Description description = renew(rerun, request, host);
  store.recent_runs().add(job.id(), job.run + 1);
  const State state = hand_over({job.folder, job.run + 1, within, rerun.selection}, job.id(),
                                find_environment(description, !within.empty()));
  return {job.id(), state, description.options.terms};
}

}  // namespace gpuden::backend
