#include "batch/stored_work.hpp"

#include "launch/named_script.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

using state::SubmittedJob;
using store::State;
using store::Status;

void use_copies(const SubmittedJob& job, Work& work) {
  const store::Description& description = job.description;
  work.check_copies = [&job] { job.folder.check_copies(job.description); };
  work.check_copies();
  if (description.input) work.input = job.folder.input();
  if (!description.script) return;

  const std::string copy = job.folder.script(*description.script);
  const launch::NamedScript script{static_cast<std::size_t>(description.script->word),
                                   description.script->path};
  run::JobSpec& spec = work.plan.spec;
  spec.program = sys::base_name(spec.command[0]);
  spec.read_as = launch::name_copy(spec.command, script, copy);
  spec.command = launch::run_from_copy(spec.command, script, copy);
}

// A command without a result takes its state from the sweep, which has just changed. So each that stays out
// gets its state in writing.
void select_commands(const SubmittedJob& before, const Selection& selection, Recorder& recorder, Work& work) {
  const bool is_restored = selection.kind == Selection::Kind::restored;
  Selector selector(selection, before);
  const state::SweepProgress progress(before);
  ledger::SweepCounts others;
  work.commands = progress.commands().only([&](const config::ListedCommand& command) {
    Status status = progress.status_of(command.line);
    const auto written = progress.written_of(command.line);
    if (selector.takes(command, status)) {
      const Progress earlier = is_restored ? progress_after_reboot(status) : Progress{};
      if (earlier.tries > 0) work.earlier[command.line] = earlier;
      if (written)
        recorder.note({.line = command.line, .tries = earlier.tries, .restarts = earlier.restarts});
      return true;
    }

    const auto barrier = selector.barred_by();
    const bool is_held_back = is_restored && barrier && status.state == State::lost && !status.started;
    if (is_held_back)
      status = {
          .state = State::skipped, .cause = format("it comes after line {}", *barrier), .line = command.line};
    if (is_held_back || !written || !store::is_final(written->state)) recorder.note(status);
    state::count_command(status, others);
    return false;
  });
  work.tally = {progress.commands().size(), others.succeeded, others.failed};
  if (const auto queued = progress.last_queued(); queued && is_restored)
    work.ticket = sys::from_exact_date(*queued);
}

}  // namespace

Work gather_work(const SubmittedJob& job, const std::optional<SubmittedJob>& before,
                 const Selection& selection, Recorder& recorder) {
  const store::Description& description = job.description;
  Work work{.plan = {{description.options, description.command}},
            .extras = description.extras,
            .folder = description.folder};
  if (!description.sweep) {
    use_copies(job, work);
    work.commands.add({});
    work.tally.total = 1;
    if (!before || selection.kind != Selection::Kind::restored) return work;
    if (const auto queued = before->status.queued) work.ticket = sys::from_exact_date(*queued);
    work.earlier[0] = progress_after_reboot(before->status);
    return work;
  }

  const store::SweepSource& source = *description.sweep;
  work.name = source.name;
  if (source.logs) {
    recorder.keep_logs_in(*source.logs);
  } else {
    recorder.keep_logs_in_job(job.folder.logs(source));
  }
  if (before) {
    select_commands(*before, selection, recorder, work);
  } else {
    work.commands = job.read_commands();
    work.tally.total = work.commands.size();
  }
  return work;
}

Progress progress_after_reboot(const Status& status) {
  return {status.tries, status.restarts + (status.started ? 1 : 0)};
}

}  // namespace gpuden::batch
