#include "batch/selection.hpp"

#include "store/results.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using store::State;

std::vector<state::SubmittedJob> find_detached_sweeps(const std::optional<std::string>& file) {
  const sys::Environment environment = sys::current_environment();
  if (!file || !store::Store::has_a_place(environment)) return {};
  std::vector<state::SubmittedJob> sweeps = state::read_submitted_jobs(store::Store(environment));
  const std::string here = sys::absolute_path(".");
  std::erase_if(sweeps, [&](const state::SubmittedJob& job) {
    const auto& source = job.description.sweep;
    return !source || source->file != file || job.description.folder != here;
  });
  return sweeps;
}

void add_results_of(const state::SubmittedJob& sweep, store::PastResults& past) {
  if (!sweep.is_over())
    throw sys::Error(format("sweep {} of this file has not ended", sweep.id()), "wait for it, or cancel it");
  try {
    const state::SweepProgress is_sound(sweep);
  } catch (const sys::Error& error) {
    throw sys::Error(
        format("sweep {} of this file cannot be resumed: {}", sweep.id(), error.what()),
        format("`gpuden clean {}` removes it; what only it has done will then run again", sweep.id()));
  }
  past.add_results_in(sweep.folder.logs(sweep.description.sweep.value_or(store::SweepSource{})));
  for (int run = 1; run <= sweep.run; ++run) past.add_journal(sweep.folder.journal(run));
}

}  // namespace

bool Selection::includes(const store::Status& command, State sweep) const {
  if (kind == Kind::all) return true;
  if (kind == Kind::lines) return lines.contains(command.line);
  if (command.state == State::succeeded) return false;
  if (kind == Kind::unfinished) return true;
  const bool was_singled_out = command.state == State::cancelled && sweep != State::cancelled;
  return store::is_final(command.state) && !was_singled_out;
}

config::CommandList select(const Selection& selection, const state::SweepProgress& progress, State sweep) {
  return progress.commands().only([&](const config::ListedCommand& command) {
    const store::Status status = progress.status_of(command.line);
    const bool can_be_taken = store::is_final(sweep) || state::has_failed(status);
    return can_be_taken && selection.includes(status, sweep);
  });
}

config::CommandList select_unfinished(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener) {
  store::PastResults past;
  past.add_results_in(logs);
  for (const state::SubmittedJob& sweep : find_detached_sweeps(file)) add_results_of(sweep, past);
  if (past.has_successes_elsewhere())
    listener.notice("what has succeeded in another working folder does not count here");

  const Selection selection{Selection::Kind::unfinished};
  return list.only([&](const config::ListedCommand& command) {
    return selection.includes(past.status_of(command.key), State::failed);
  });
}

}  // namespace gpuden::batch
