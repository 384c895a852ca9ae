#include <unistd.h>

#include <memory>

#include "cli/allotter.hpp"
#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "cli/sweep.hpp"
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

// Throws what every single command would fail with.
std::size_t count_places(RunOptions& options) {
  host::LiveMachine machine;
  Situation situation = observe_host(machine);
  RunOptions trial = options;
  observe_for(trial, situation);
  if (!trial.request.gpu_count && !situation.host.gpus.empty() && situation.grant.gpu_count != 0)
    options.request.gpu_count = trial.request.gpu_count = 1;
  const Allotter allotter(situation, trial.request, {.id = ledger::new_job_id()});
  const plan::Need& need = allotter.need();
  plan_workspace(situation, trial, ledger::new_job_id(), need.gpu_count > 0);
  if (need.gpu_count > 0 || need.cpu_count > 0) return std::numeric_limits<std::size_t>::max();
  // No lease holds such commands back.
  return std::max(1, situation.host.cpus.usable() /
                         plan::budget_threads(std::nullopt, 0, situation.host, situation.grant).threads);
}

void print_summary(const Sweep& sweep, std::size_t skipped, const std::string& folder) {
  constexpr std::size_t kMostListed = 10;
  const Tally& tally = sweep.tally();
  const std::size_t unfinished = tally.total - tally.succeeded - tally.failed;
  std::string text = format("{} succeeded, {} failed", tally.succeeded, tally.failed);
  if (skipped > 0) text += format(", {} skipped", skipped);
  if (unfinished > 0) text += format(", {} not finished", unfinished);
  text += format(". The logs are in {}.\n", sys::printable(folder));
  const auto& failures = sweep.failures();
  for (const auto& failure : std::span(failures).first(std::min(failures.size(), kMostListed)))
    text += format("  {}\n", sys::printable(failure));
  if (failures.size() > kMostListed) text += format("  and {} more\n", failures.size() - kMostListed);
  print(tally.succeeded == tally.total
            ? text
            : text + "With --resume, it runs only those that have not succeeded.\n");
}

int each(EachOptions& options, const std::vector<std::string>& operands) {
  if (operands.size() > 1 || (operands.empty() && is_terminal(STDIN_FILENO))) {
    throw sys::Error("give one file of commands, or pipe them in", "for example: gpuden each sweep.txt",
                     sys::Error::Kind::usage);
  }
  const std::string source = operands.empty() ? "-" : operands[0];
  const auto listed = config::parse_command_list(sys::read_user_list(source));
  if (listed.empty())
    throw sys::Error(format("{} has no command", source == "-" ? "standard input" : source));
  const auto caller = launch::CallerState::take_over();
  const std::size_t places = count_places(options.run);
  if (options.run.dry_run) {
    say(format("{}, each run like this:", sys::counted(listed.size(), "command")));
    return run(options.run);
  }
  const bool is_named = source != "-" && !source.starts_with("/dev/") && !source.starts_with("/proc/");
  history::SweepLog log(options.logs.value_or(is_named ? source + ".logs" : "gpuden.logs"));
  std::deque<config::ListedCommand> commands;
  std::copy_if(listed.begin(), listed.end(), std::back_inserter(commands),
               [&](const auto& command) { return !options.resume || !log.has_succeeded(command); });
  const std::size_t skipped = listed.size() - commands.size();

  Sweep sweep(options.run, log, caller, places);
  const auto interruption = sweep.run(std::move(commands));
  if (interruption != SIGHUP) print_summary(sweep, skipped, log.folder());
  if (interruption) sys::die_of(*interruption);
  return sweep.tally().failed > 0 ? 1 : 0;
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
          .details = "The list has one shell command a line. Exit code: 1 if any failed.",
          .options = std::move(own),
          .run = [options](const auto& operands) { return each(*options, operands); }};
}

}  // namespace gpuden::cli
