#include "backend/submit.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "backend/cleaning.hpp"
#include "backend/naming.hpp"
#include "batch/sweep_plan.hpp"
#include "hold/detach.hpp"
#include "launch/command.hpp"
#include "run/exit.hpp"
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
      throw sys::Error(format("--after: {} is one command of a sweep", name.label()), "name the whole sweep");
    const state::SubmittedJob job = state::read_submitted_job(store, name.id);
    if (job.elsewhere)
      throw sys::Error(
          format("--after: job {} is {}, and its end cannot be seen from here", name.id, *job.elsewhere),
          "submit this there");
    if (!sys::contains(ids, name.id)) ids.push_back(name.id);
  }
  return ids;
}

store::Description describe(const Submission& submission, const store::Store& store) {
  store::Description description{.host = sys::host_name(),
                                 .submitted = static_cast<std::int64_t>(sys::seconds_since_1970() * 1e6),
                                 .extras = submission.extras,
                                 .options = submission.spec,
                                 .command = submission.spec.command,
                                 .folder = sys::absolute_path("."),
                                 .umask = umask(0),
                                 .environment = sys::current_environment()};
  umask(description.umask);
  description.extras.after = find_prerequisites(store, submission.extras.after);
  do {
    description.id = ledger::new_job_id();
  } while (store.has(description.id));
  return description;
}

void warn_of_surroundings(const grant::Grant& grant, const run::Listener& listener) {
  if (grant.gpu_pool.outer_job()) {
    listener.notice(format("it keeps to the GPUs and the time limit of {}", grant.source));
  } else if (!grant.key.empty()) {
    listener.notice(format("it keeps to the GPUs of {}, and ends with it", grant.source));
  }
}

Submitted store_and_start(const Submission& submission, const run::PreparedJob& job,
                          const std::optional<store::SweepSource>& source,
                          std::optional<config::CommandList> commands, const run::Listener& listener) {
  const config::Terms terms = run::check_job(job).info.terms;
  const store::Store store(sys::current_environment());
  // First, since that may be what makes room.
  if (const auto length = job.seen.settings.keep_jobs) apply_keep_jobs(store, *length);

  store::Description description = describe(submission, store);
  description.sweep = source;
  const grant::Grant& grant = job.seen.grant;
  const store::JobFolder draft = store.write_draft(description, commands ? &*commands : nullptr);
  commands.reset();
  try {
    store.recent_runs().add(description.id, 1);
    const State state = hand_over({.folder = draft, .within = grant.source}, description, listener);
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

State hand_over(const batch::Assignment& assignment, const store::Description& description,
                const run::Listener& listener) {
  const batch::Handover handover = batch::start_runner(assignment, description.id, description.environment);
  const store::Status& status = handover.status;
  if (status.state == State::failed && !status.started) {
    const bool is_busy = status.exit_code == run::exit_code(sys::Error::Kind::busy, true);
    throw sys::Error(status.cause, "", is_busy ? sys::Error::Kind::busy : sys::Error::Kind::failure);
  }
  if (handover.detached == hold::Detached::until_logout) listener.tell(run::DiesAtLogout{});
  return status.state;
}

Submitted submit(const Submission& submission, const run::Listener& listener) {
  const run::JobSpec& spec = submission.spec;
  if (spec.command.empty())
    throw sys::usage_error("`submit` needs a command", "for example: gpuden submit -- python train.py");
  hold::check_can_detach();
  host::LiveMachine machine;
  const run::PreparedJob job = run::prepare_job(state::observe_host(machine), spec);
  const bool may_be_made_first = !submission.extras.after.empty() && sys::contains(spec.command[0], '/');
  if (!may_be_made_first) launch::check_command_exists(spec.command[0], job.seen.environment);

  return store_and_start(submission, job, std::nullopt, std::nullopt, listener);
}

Submitted submit_sweep(const Submission& submission, const store::SweepSource& source,
                       config::CommandList commands, const run::Listener& listener) {
  hold::check_can_detach();
  host::LiveMachine machine;
  const state::Observation host = state::observe_host(machine);
  const run::PreparedJob job = run::prepare_request(host, batch::plan_sweep(host, submission.spec).spec);
  if (source.logs) const store::ResultsFile can_be_used(*source.logs);
  return store_and_start(submission, job, source, std::move(commands), listener);
}

}  // namespace gpuden::backend
