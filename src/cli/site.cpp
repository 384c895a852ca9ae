#include "cli/command.hpp"
#include "cli/output.hpp"
#include "render/shell.hpp"
#include "run/hook.hpp"
#include "site/handover.hpp"
#include "site/install.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

[[noreturn]] void reject(const std::string& problem) {
  throw sys::usage_error(problem, "use: gpuden site hook|inventory slurm|pbs|torque|condor|sge|lsf|flux");
}

const grant::Scheduler& find_scheduler(std::string_view typed) {
  std::string name = sys::lower(typed);
  if (name == "openpbs" || name == "pbspro") name = "pbs";
  if (name == "htcondor") name = "condor";
  if (name == "gridengine" || name == "grid-engine") name = "sge";
  for (const grant::Scheduler* scheduler : grant::schedulers()) {
    if (scheduler->name == name) return *scheduler;
  }
  reject(format("unknown scheduler '{}'", typed));
}

std::string indent(std::string_view lines) {
  std::string text;
  for (const auto line : sys::lines_in(sys::trim(lines))) text += format("  {}\n", line);
  return text;
}

void write_hook(const grant::Scheduler& scheduler) {
  const auto [hook, gpuden, everyone_can_run_it] = site::write_hook(scheduler);
  print(format(
      "Wrote ./{}. It needs {} on every execution host.\n\nTo install it, as root:\n{}\nTo remove it:\n{}",
      hook.file_name, sys::printable(gpuden), indent(hook.install), indent(hook.remove)));
  if (!everyone_can_run_it)
    say(format("other users cannot run {}: copy it to /usr/local/bin, and write the hook from there",
               gpuden));
}

void print_inventory(const grant::Scheduler& scheduler) {
  host::LiveMachine machine;
  const state::Observation seen = state::observe_host(machine);
  const site::Inventory inventory = site::take_inventory(scheduler, seen.host, seen.settings);
  for (const auto& [gpu, reason] : inventory.left_out)
    say(format("GPU {} is left out: {}", config::number(gpu), reason));
  print(inventory.text);
  say_plainly(inventory.steps);
}

// With run's exit codes, none of which makes a scheduler requeue the job or take the node out.
int run_hook(const grant::Scheduler& scheduler, const Strings& arguments) {
  const bool is_read = site::reads_hooks_output(scheduler);
  try {
    if (!is_read) run::become_hooked_job(scheduler, arguments, make_listener(false));
    const run::Exports exports = run::export_hooks_grant(scheduler);
    print(render::render_exports(exports, render::Shell::slurm));
    for (const auto& notice : exports.notices) print(render::render_slurm_notice(notice));
    return 0;
  } catch (const std::exception& error) {
    const int code = report_failure(error, true);
    if (is_read) print(render::render_refusal(render::Shell::slurm, error.what()));
    run::report_to_scheduler(scheduler, error);
    return code;
  }
}

int site(const Strings& operands) {
  if (operands.size() < 2) reject("`site` needs an action and a scheduler");
  const std::string& action = operands[0];
  if (action != "hook" && action != "inventory" && action != "exec")
    reject(format("unknown action '{}'", action));
  const grant::Scheduler& scheduler = find_scheduler(operands[1]);
  if (action == "exec") return run_hook(scheduler, {operands.begin() + 2, operands.end()});
  if (operands.size() > 2) reject(format("unexpected argument '{}'", operands[2]));
  if (action == "hook") write_hook(scheduler);
  if (action == "inventory") print_inventory(scheduler);
  return 0;
}

}  // namespace

Command site_command() {
  return {.name = "site",
          .summary = "Write a batch scheduler's hook, or its list of this host's GPUs",
          .operands = "hook|inventory SCHEDULER",
          .details =
              "hook       writes the hook into this folder, and prints how to install it\n"
              "inventory  prints this host's GPUs as the scheduler's configuration\n"
              "SCHEDULER  slurm, pbs, torque, condor, sge, lsf or flux\n"
              "Neither changes the scheduler.",
          .run = site};
}

}  // namespace gpuden::cli
