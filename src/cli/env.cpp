#include "cli/env.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/shell.hpp"
#include "ledger/reservation.hpp"
#include "plan/plan.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::cli {
namespace {

struct EnvOptions {
  Shell shell = Shell::sh;
  bool json = false;
};

// Outside any job, the user's reservations are the grant.
void observe_reservations(Situation& situation) {
  grant::Grant& grant = situation.grant;
  if (!grant.source.empty()) return;
  std::vector<std::string> keys;
  for (const auto& reservation : ledger::own_reservations()) {
    if (!reservation.running) continue;
    keys.insert(keys.end(), reservation.gpus.begin(), reservation.gpus.end());
    grant.gpu_scope = reservation.id;
  }
  if (keys.empty()) return;
  grant.source = "your reservation";
  grant.limits.push_back({from_ledger_keys(situation.host, keys), grant.source});
  grant.gpu_count = static_cast<int>(keys.size());
}

int print_env(const EnvOptions& options) {
  host::LiveMachine machine;
  Situation situation = observe_host(machine);
  observe_grant(situation);
  observe_reservations(situation);
  observe_mask(situation);
  const sys::Environment variables = grant_variables(situation);
  if (options.json) {
    print_json({{"schema", 1}, {"environment", variables}, {"error", nullptr}});
  } else {
    print(render_exports(variables, options.shell));
  }
  return 0;
}

// Printing nothing would make `eval` succeed, with every GPU visible.
void print_refusal(const EnvOptions& options, std::string_view reason) {
  if (!options.json) return print(render_refusal(options.shell, reason));
  print_json({{"schema", 1}, {"environment", plan::hide_every_gpu()}, {"error", reason}});
}

}  // namespace

sys::Environment grant_variables(const Situation& situation) {
  const grant::Grant& grant = situation.grant;
  if (!grant.names_its_gpus() && !situation.host.gpus.empty()) {
    throw sys::Error(format("{}, so they must be leased, and `env` holds no lease",
                            grant.source.empty() ? "no job here has been granted GPUs"
                                                 : grant.source + " does not name its GPUs"),
                     grant.source.empty()
                         ? "use `gpuden reserve` first, or start the program with `gpuden run`"
                         : "start the program with: gpuden run -- COMMAND");
  }
  const plan::Request request{.fence = plan::FenceMode::off};
  plan::Need need = plan::determine_need(request, situation.host, grant, situation.settings);
  need.candidates.resize(need.gpu_count);
  plan::Plan plan =
      plan::make_plan(request, {.gpus = need.candidates}, situation.host, grant, situation.environment);
  for (const auto& notice : grant.notices) say(notice);
  if (plan.masks.notice) say(*plan.masks.notice);
  plan.variables.merge(plan.masks.variables);
  grant::remember_grant(grant, situation.host, need.candidates, plan.variables);
  if (grant.scratch && !sys::lookup_filled(situation.environment, "TMPDIR"))
    plan.variables["TMPDIR"] = *grant.scratch;
  return plan.variables;
}

Command env_command() {
  const auto options = std::make_shared<EnvOptions>();
  return {.name = "env",
          .summary = "Print the variables for a batch job's grant, or your reservations",
          .details = "In a job script: eval \"$(gpuden env)\"\nIf it fails, what it prints hides every GPU.",
          .options = {{0, "shell", "SHELL", "sh (the default), csh, fish, or slurm for a TaskProlog",
                       [options](const std::string& name) { options->shell = parse_shell(name); }},
                      flag(0, "json", "Print JSON", options->json)},
          .run = [options](const auto& /*operands*/) { return print_env(*options); },
          .on_failure = [options](std::string_view reason) { print_refusal(*options, reason); }};
}

}  // namespace gpuden::cli
