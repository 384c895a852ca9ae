#include "backend/submit.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "backend/cleaning.hpp"
#include "backend/input.hpp"
#include "backend/naming.hpp"
#include "batch/sweep_plan.hpp"
#include "hold/detach.hpp"
#include "launch/command.hpp"
#include "launch/named_script.hpp"
#include "launch/sources.hpp"
#include "run/exit.hpp"
#include "run/lasting.hpp"
#include "run/leasing.hpp"
#include "run/preparation.hpp"
#include "store/results.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::backend {
namespace {

using store::State;

Strings find_prerequisites(const store::Store& store, const Strings& typed) {
  Strings ids;
  for (const JobName& name : find_jobs(typed, Among::submitted)) {
    if (name.line)
      throw sys::Error(format("{} is one command of a sweep", name.label()), "name the whole sweep");
    const state::SubmittedJob job = state::read_submitted_job(store, name.id);
    if (job.elsewhere)
      throw sys::Error(format("job {} is {}, and its end cannot be seen from here", name.id, *job.elsewhere),
                       "submit this there");
    if (!sys::contains(ids, name.id)) ids.push_back(name.id);
  }
  return ids;
}

// A name must go on meaning one job.
void check_name_is_free(const store::Store& store, const std::string& name) {
  for (const state::SubmittedJob& job : state::read_recent_jobs(store)) {
    if (job.description.extras.name == name && !job.is_over() && !job.elsewhere)
      throw sys::usage_error(format("'{}' is the name of job {}, which has not ended", name, job.id()),
                             "choose another name, or cancel that job");
  }
}

store::Description describe(const Submission& submission, const store::Store& store,
                            const grant::Grant& grant) {
  store::Description description{.host = sys::host_name(),
                                 .submitted = static_cast<std::int64_t>(sys::seconds_since_1970() * 1e6),
                                 .extras = submission.extras,
                                 .options = submission.spec,
                                 .command = submission.spec.command,
                                 .sandbox = state::name_own_sandbox(),
                                 .is_nested = !grant.source.empty(),
                                 .folder = sys::absolute_path("."),
                                 .umask = umask(0),
                                 .environment = sys::current_environment()};
  umask(description.umask);
  if (const auto& name = submission.extras.name) check_name_is_free(store, *name);
  description.extras.after = find_prerequisites(store, submission.extras.after);
  description.extras.after_any = find_prerequisites(store, submission.extras.after_any);
  do {
    description.id = ledger::new_job_id();
  } while (store.has(description.id));
  return description;
}

// To run once on one GPU what asks for an array, or for several, would be a wrong success.
void check_directives(std::string_view script, const plan::Request& request, const run::Listener& listener) {
  const auto lines = sys::lines_in(script);
  const auto asks_for = [&](std::string_view options) {
    return std::ranges::any_of(lines, [&](std::string_view line) {
      return line.starts_with("#SBATCH") && launch::mentions(line, options);
    });
  };
  const auto has_short = [&](std::string_view option) {
    return std::ranges::any_of(
        lines, [&](std::string_view line) { return line.starts_with(format("#SBATCH {}", option)); });
  };
  if (asks_for("--array") || has_short("-a"))
    throw sys::Error("the script's #SBATCH lines ask for an array, and gpuden does not read them",
                     "list its tasks for `gpuden each`, as in: SLURM_ARRAY_TASK_ID=0 bash job.sh");
  const bool says_which_gpus = request.gpu_count || !request.gpu_ids.empty();
  if ((asks_for("gpu: gpus") || has_short("-G")) && !says_which_gpus)
    throw sys::Error("the script's #SBATCH lines ask for GPUs, and gpuden does not read them",
                     "say how many with -g");
  if (asks_for("-"))
    listener.notice("the script's #SBATCH lines are ignored; only gpuden's own options count");
}

void warn_of_surroundings(const grant::Grant& grant, const run::Listener& listener) {
  if (grant.gpu_pool.outer_job()) {
    listener.notice(format("it keeps to the GPUs and the time limit of {}", grant.source));
  } else if (!grant.key.empty()) {
    listener.notice(format("it keeps to the GPUs of {}, and ends with it", grant.source));
  }
}

// What `submit` and `each --detach` have beside their options.
struct Payload {
  std::optional<store::SweepSource> sweep;
  std::optional<store::KeptScript> script;
  store::Attachments attachments;
};

Submitted store_and_start(const Submission& submission, const run::PreparedJob& job, Payload payload,
                          const run::Listener& listener) {
  const bool can_be_checked = !batch::must_await_driver(job.seen, job.spec.request);
  const config::Terms terms = can_be_checked ? run::check_job(job).info.terms : job.spec.terms;
  const store::Store store(sys::current_environment());
  // First, since that may be what makes room.
  if (const auto length = job.seen.settings.keep_jobs) apply_keep_jobs(store, *length);

  const grant::Grant& grant = job.seen.grant;
  store::Description description = describe(submission, store, grant);
  description.sweep = payload.sweep;
  description.script = payload.script;
  if (grant.source.empty()) run::prepare_job_to_last(description.folder, listener);
  const store::JobFolder draft = store.write_draft(description, std::exchange(payload.attachments, {}));
  try {
    store.recent_runs().add(description.id, 1);
    const State state =
        hand_over({.folder = draft, .within = grant.source}, description.id, description.environment);
    warn_of_surroundings(grant, listener);
    return {description.id, state, terms};
  } catch (const sys::Error&) {
    store.discard(draft, description.id);
    // Its user gets the error in place of an id.
    const store::Status status = state::read_submitted_job(store, description.id).status;
    if (status.state == State::failed && !status.started) store.remove(description.id, 1);
    throw;
  }
}

}  // namespace

State hand_over(const batch::Assignment& assignment, const std::string& id, sys::Environment environment) {
  const store::Status status = batch::start_runner(assignment, id, std::move(environment));
  if (status.state == State::failed && !status.started) {
    const bool is_busy = status.exit_code == run::exit_code(sys::Error::Kind::busy, true);
    throw sys::Error(status.cause, "", is_busy ? sys::Error::Kind::busy : sys::Error::Kind::failure);
  }
  return status.state;
}

Submitted submit(const Submission& submission, const run::Listener& listener) {
  const run::JobSpec& spec = submission.spec;
  if (spec.command.empty())
    throw sys::usage_error("`submit` needs a command", "for example: gpuden submit -- python train.py");
  hold::check_can_detach();
  host::LiveMachine machine;
  const run::PreparedJob job = run::prepare_job(state::observe_host(machine), spec);
  const bool may_be_made_first =
      !submission.extras.prerequisites().empty() && sys::contains(spec.command[0], '/');
  if (!may_be_made_first) launch::check_command_exists(spec.command[0], job.seen.environment);

  Payload payload;
  if (const auto script = launch::find_named_script(spec.command, job.seen.environment)) {
    payload.script = {script->path, static_cast<int>(script->word)};
    const std::string& text = payload.attachments.script.emplace(launch::copy_script(script->path));
    if (!job.seen.environment.contains("SLURM_ARRAY_TASK_ID")) check_directives(text, spec.request, listener);
  }
  payload.attachments.input = copy_input(listener);
  return store_and_start(submission, job, std::move(payload), listener);
}

Submitted submit_sweep(const Submission& submission, const store::SweepSource& source,
                       config::CommandList commands, const run::Listener& listener) {
  hold::check_can_detach();
  host::LiveMachine machine;
  const state::Observation host = state::observe_host(machine);
  const run::PreparedJob job = run::prepare_request(host, batch::plan_sweep(host, submission.spec).spec);
  if (source.logs) const store::ResultsFile can_be_used(*source.logs);
  return store_and_start(submission, job,
                         {.sweep = source, .attachments = {std::exchange(commands, {}).pack()}}, listener);
}

}  // namespace gpuden::backend
