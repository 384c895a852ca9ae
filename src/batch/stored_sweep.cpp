#include "batch/stored_sweep.hpp"

#include <unistd.h>

#include "state/submitted.hpp"

namespace gpuden::batch {

StoredSweep::StoredSweep(const Assignment& assignment, const store::Description& description,
                         const store::Status& before, Runner& runner)
    : folder_(assignment.folder),
      runner_(runner),
      log_(folder_.logs(description.sweep.value_or(store::SweepSource{}))),
      progress_(folder_.progress()),
      work_{.commands = folder_.read_commands(),
            .name = description.sweep.value_or(store::SweepSource{}).name,
            .retries = description.extras.retries} {
  work_.tally.total = work_.commands.size();
  if (assignment.run > 1) select(assignment.selection, before);
  runner.presence().show_as_sweep(
      {.id = description.id, .user = geteuid(), .program = description.extras.name.value_or("")});
  runner.presence().show(work_.tally.counts());
  runner.accept_reruns(true);
}

// A command without a result takes its state from the sweep, which is about to change. So each that stays out
// gets its state in writing.
void StoredSweep::select(const Selection& selection, const store::Status& before) {
  const state::SweepProgress progress(folder_);
  ledger::SweepCounts others;
  work_.commands = work_.commands.only([&](const config::ListedCommand& command) {
    const store::Status status = progress.status_of(command.line, before);
    if (selection.includes(status, before.state)) {
      if (progress.has_entry(command.line)) progress_.add({.line = command.line});
      return true;
    }
    if (!store::is_final(progress.status_of(command.line, {}).state)) progress_.add(status);
    state::count_command(status, others);
    return false;
  });
  work_.tally.succeeded = others.succeeded;
  work_.tally.failed = others.failed;
}

std::vector<config::ListedCommand> StoredSweep::take_back(std::size_t line) {
  const state::SweepProgress progress(folder_);
  std::vector<config::ListedCommand> commands;
  folder_.read_commands().for_each([&](const config::ListedCommand& command) {
    const store::Status status = progress.status_of(command.line, {});

    const bool is_meant = line == 0 ? status.state != store::State::cancelled : line == command.line;
    if (state::has_failed(status) && is_meant) commands.push_back(command);
  });
  // So that a full disk stops all of these short lines or none.
  constexpr std::size_t kShortLinesInOne = 8;
  progress_.make_room(commands.size() / kShortLinesInOne + 1);
  for (const auto& command : commands) progress_.add({.line = command.line});
  return commands;
}

SweepResult StoredSweep::run(const run::JobSpec& spec, SweepHooks hooks) {
  host::LiveMachine machine;
  work_.plan = plan_sweep(state::observe_host(machine), spec);
  hooks.progress = &progress_;
  hooks.take_back = [this](std::size_t line) { return take_back(line); };
  const SweepResult result = Sweep(std::move(work_), log_, runner_, std::move(hooks)).run();
  runner_.accept_reruns(false);
  progress_.flush();
  return result;
}

}  // namespace gpuden::batch
