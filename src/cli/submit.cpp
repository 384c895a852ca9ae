#include "backend/submit.hpp"

#include "batch/stored_run.hpp"
#include "cli/output.hpp"
#include "cli/run.hpp"
#include "cli/submit_options.hpp"
#include "render/sweep.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct SubmitOptions {
  RunOptions run;
  store::Extras extras;
};

int submit(SubmitOptions options, Strings command) {
  options.run.spec = resolve_stored_spec(options.run);
  options.run.spec.command = std::move(command);
  options.run.spec.is_detached = true;
  options.run.spec.is_resumable = options.extras.resumable;
  if (options.run.dry_run) return run(options.run);
  const run::Listener listener = make_listener(options.run.quiet);
  print_submitted(backend::submit({options.run.spec, options.extras}, listener), listener, options.run.json);
  return 0;
}

int be_runner(const Strings& operands) {
  const auto on_result = [](const batch::Tally& tally, const batch::CommandResult& result) {
    say(render::sweep_result(tally, result));
  };
  const auto on_sweeps_end = [](const batch::RunnerResult& result, const std::string& logs) {
    say_plainly(sys::trim(render::sweep_summary(result, 0, logs)));
  };
  batch::run_stored_job(batch::parse_assignment(operands), {make_child_hooks(), on_result, on_sweeps_end});
  return 0;
}

}  // namespace

Command submit_command() {
  const auto options = std::make_shared<SubmitOptions>();
  std::vector<Option> own = declare_stored_options(options->run);
  own.push_back(in_reservation_option(options->run));
  own.push_back(flag(0, "json", "Print JSON", options->run.json));
  sys::append(own, declare_extras(options->extras));
  return {.name = "submit",
          .summary = "Queue a command that outlives the terminal, and print its id",
          .operands = "[--] COMMAND...",
          .details = "It runs in this folder and environment.\n`gpuden jobs`, `logs` and `wait` follow it.",
          .options = std::move(own),
          .wraps_program = true,
          .run = [options](Strings command) { return submit(*options, std::move(command)); }};
}

Command runner_command() {
  return {.name = batch::kRunnerCommand,
          .summary = "Run a stored job; `submit` starts this",
          .operands = "FOLDER RUN GRANT LINES TIME",
          .run = be_runner};
}

}  // namespace gpuden::cli
