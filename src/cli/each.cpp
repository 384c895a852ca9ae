#include <memory>

#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/run.hpp"
#include "render/sweep.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct EachOptions {
  RunOptions run;
  std::optional<std::string> logs;
  bool resume = false;
};

void run_one(const jobs::JobSpec& spec, const std::function<void()>& on_lease) {
  try {
    _exit(run({.spec = spec}, on_lease));
  } catch (const std::exception& error) {
    _exit(report_failure(error, true));
  }
}

jobs::SweepHooks make_hooks(const ProgressBar& bar, bool quiet) {
  jobs::SweepHooks hooks{.run_one = run_one};
  hooks.on_result = [&bar, quiet](const jobs::Tally& tally, const jobs::CommandResult& result) {
    if (quiet || (result.is_success && bar.is_shown())) return;
    bar.clear();
    say(format("{}/{}: line {}: {}", tally.succeeded + tally.failed, tally.total, result.line, result.text));
  };
  if (bar.is_shown()) hooks.on_progress = [&bar](const jobs::Tally& tally) { bar.draw(tally); };
  return hooks;
}

int each(const EachOptions& options, const std::vector<std::string>& operands) {
  if (operands.size() > 1 || (operands.empty() && is_terminal(STDIN_FILENO))) {
    throw sys::Error("give one file of commands, or pipe them in", "for example: gpuden each sweep.txt",
                     sys::Error::Kind::usage);
  }
  const std::string source = operands.empty() ? "-" : operands[0];
  const config::CommandList list = config::parse_command_list(sys::read_user_list(source));
  const auto& listed = list.commands;
  if (listed.empty())
    throw sys::Error(format("{} has no command", source == "-" ? "standard input" : source));
  const auto caller = launch::CallerState::take_over();
  host::LiveMachine machine;
  const jobs::SweepPlan plan = jobs::plan_sweep(state::observe_host(machine), options.run.spec, list);
  if (options.run.dry_run) {
    say(format("{}, each run like this:", sys::counted(listed.size(), "command")));
    return run({.spec = plan.spec, .quiet = options.run.quiet, .dry_run = true});
  }
  const bool is_named = source != "-" && !source.starts_with("/dev/") && !source.starts_with("/proc/");
  history::SweepLog log(options.logs.value_or(is_named ? source + ".logs" : "gpuden.logs"));
  auto commands =
      options.resume ? jobs::without_successes(list, log) : std::deque(listed.begin(), listed.end());
  const std::size_t skipped = listed.size() - commands.size();

  const ProgressBar bar(!options.run.quiet);
  jobs::Sweep sweep(plan, {list, is_named ? source : "bash"}, log, caller,
                    make_hooks(bar, options.run.quiet));
  const jobs::SweepResult result = sweep.run(std::move(commands));
  bar.clear();
  if (result.interruption != SIGHUP) print(render::sweep_summary(result, skipped, log.folder()));
  if (result.interruption) sys::die_of(*result.interruption);
  return result.failures.empty() ? 0 : 1;
}

}  // namespace

Command each_command() {
  const auto options = std::make_shared<EachOptions>();
  std::vector<Option> own = declare_run_options(options->run);
  std::erase_if(
      own, [](const Option& option) { return sys::contains(sys::words("per-rank host json"), option.name); });
  own.front().help = "How many GPUs for each command (default: 1)";
  own.push_back({0, "logs", "DIR", "Keep the logs here (default: FILE.logs)",
                 [options](const std::string& path) { options->logs = parse_path(path); }});
  own.push_back(flag(0, "resume", "Skip the commands that have succeeded before", options->resume));
  return {.name = "each",
          .summary = "Run a list of commands, each on its own GPUs as they come free",
          .operands = "[FILE|-]",
          .details =
              "The list has one shell command a line. It may be a script with export, cd, & and wait.\nExit "
              "code: 1 if any failed.",
          .options = std::move(own),
          .run = [options](const auto& operands) { return each(*options, operands); }};
}

}  // namespace gpuden::cli
