#include <memory>

#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "render/shell.hpp"

namespace gpuden::cli {
namespace {

struct EnvOptions {
  render::Shell shell = render::Shell::sh;
  plan::ThreadChoice threads;
  bool json = false;
};

int print_env(const EnvOptions& options) {
  host::LiveMachine machine;
  const run::Exports exports = run::export_own_grant(state::observe_host(machine), options.threads);
  for (const auto& notice : exports.notices) say(notice);
  print(options.json ? render::exports_json(exports) : render::render_exports(exports, options.shell));
  return 0;
}

// Printing nothing would make `eval` succeed, with every GPU visible.
void print_refusal(const EnvOptions& options, const std::exception& error) {
  print(options.json ? render::refusal_json(error) : render::render_refusal(options.shell, error.what()));
}

}  // namespace

Command env_command() {
  const auto options = std::make_shared<EnvOptions>();
  return {.name = "env",
          .summary = "Print the variables for a batch job's grant, or your reservations",
          .details = "In a job script: eval \"$(gpuden env)\"\nIf it fails, what it prints hides every GPU.",
          .options = {{0, "shell", "SHELL", "sh (the default), csh, fish, or slurm for a TaskProlog",
                       [options](const std::string& name) { options->shell = render::parse_shell(name); }},
                      threads_option(options->threads),
                      flag(0, "json", "Print JSON", options->json)},
          .run = [options](const auto& /*operands*/) { return print_env(*options); },
          .on_failure = [options](const std::exception& error) { print_refusal(*options, error); }};
}

}  // namespace gpuden::cli
