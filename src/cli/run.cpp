#include "cli/run.hpp"

#include <memory>

#include "cli/output.hpp"
#include "render/dry_run.hpp"
#include "run/run.hpp"
#include "state/snapshot.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {

int run(const RunOptions& options) {
  if (options.json && !options.dry_run)
    throw sys::Error("--json needs --dry-run, since stdout belongs to the job");
  if (options.snapshot && !options.dry_run)
    throw sys::Error("--host needs --dry-run, since a snapshot cannot run a job");
  const auto caller = launch::CallerState::take_over();
  const run::Listener listener = make_listener(options.quiet);
  host::LiveMachine machine([&](std::string_view line) { listener.notice(std::string(line)); });
  host::RecordedMachine recorded;
  run::PreparedJob job = run::prepare_job(
      options.snapshot ? state::replay_snapshot(*options.snapshot, recorded) : state::observe_host(machine),
      resolve_spec(options));

  if (options.dry_run) {
    const run::DryRun rehearsal = run::rehearse_job(std::move(job));
    print(options.json ? render::dry_run_json(rehearsal) : render::dry_run_text(rehearsal));
    return 0;
  }
  const run::Exit exit = run::run_job(std::move(job), caller, listener);
  if (exit.reason) say(*exit.reason);
  if (exit.signal) sys::die_of(*exit.signal);
  _exit(exit.code.value_or(0));
}

Command run_command() {
  const auto options = std::make_shared<RunOptions>();
  std::vector<Option> own = declare_run_options(*options);
  own.push_back(in_option(*options, "On the GPUs of your running job or reservation"));
  return {.name = "run",
          .summary = "Run a command on its own GPUs, waiting for them if need be",
          .operands = "[--] [COMMAND...]",
          .details =
              "Without a COMMAND it starts your shell.\n"
              "Exit code: the job's own; 75 busy; 124 time limit; 125 gpuden's own failure;\n"
              "126 not runnable; 127 not found.",
          .options = std::move(own),
          .wraps_program = true,
          .run = [options](Strings command) {
            options->spec.command = std::move(command);
            return run(*options);
          }};
}

}  // namespace gpuden::cli
