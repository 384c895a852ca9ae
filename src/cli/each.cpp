#include <unistd.h>

#include "batch/runner.hpp"
#include "batch/selection.hpp"
#include "cli/output.hpp"
#include "cli/progress.hpp"
#include "cli/run.hpp"
#include "cli/submit_options.hpp"
#include "config/command_list.hpp"
#include "render/sweep.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct EachOptions {
  RunOptions run;
  store::Extras extras;
  std::optional<std::string> logs;
  bool resume = false;
  bool detach = false;
};

void check_usage(const EachOptions& options, const Strings& operands) {
  if (operands.size() > 1 || (operands.empty() && is_terminal(STDIN_FILENO)))
    throw sys::usage_error("give one file of commands, or pipe them in",
                           "for example: gpuden each sweep.txt");
  const store::Extras& extras = options.extras;
  if (!options.detach && (extras.name || extras.on_end || !extras.prerequisites().empty()))
    throw sys::usage_error("--name, --after, --after-any and --on-end need --detach");
}

batch::RunnerHooks make_hooks(const ProgressBar& bar, bool quiet) {
  const auto on_result = [&bar, quiet](const batch::Tally& tally, const batch::CommandResult& result) {
    const bool is_told_by_bar = result.status.state == store::State::succeeded && bar.is_shown();
    if (quiet || is_told_by_bar) return;
    bar.clear();
    say(render::sweep_result(tally, result));
  };
  return {.child = make_child_hooks(),
          .on_result = on_result,
          .on_change = [&bar](const batch::Tally& tally) { bar.draw(tally); },
          .ticks = bar.is_shown()};
}

int sweep_here(batch::Work work, batch::Recorder& recorder, std::size_t skipped, const RunOptions& options) {
  const bool quiet = options.quiet;
  batch::Inbox inbox(recorder.id(), work.plan.spec.terms, "");
  inbox.names().show_as_sweep({.id = inbox.id(), .user = geteuid()});
  const ProgressBar bar(!quiet);
  const batch::RunnerResult result =
      batch::Runner(std::move(work), inbox, recorder, make_hooks(bar, quiet)).run();
  bar.clear();

  if (const auto cancellation = inbox.cancellation()) say("the sweep was cancelled " + *cancellation);
  const bool is_complete = result.is_success();
  if (options.json) {
    print(render::sweep_summary_json(result, skipped, recorder.logs()));
  } else if (inbox.interruption() != SIGHUP) {
    print(render::sweep_summary(result, skipped, recorder.logs()));
    if (!is_complete) print("With --resume, it runs only those that have not succeeded.\n");
  }
  if (const auto signal = inbox.interruption()) sys::die_of(*signal);
  return is_complete && !result.problem ? 0 : 1;
}

void announce(const config::SweepFile& file, const plan::Request& request) {
  constexpr std::size_t kMostAnnounced = 8;
  say(render::sweep_outline(file, request));
  if (file.script_because) say_plainly(sys::trim(render::sweep_plan_text(file, request, kMostAnnounced)));
}

int rehearse(const config::SweepFile& file, const batch::SweepPlan& plan, std::size_t skipped,
             const RunOptions& options) {
  if (options.json) {
    print(render::sweep_plan_json(file, plan.spec.request));
    return 0;
  }
  say(render::sweep_outline(file, plan.spec.request));
  print(render::sweep_plan_text(file, plan.spec.request, file.commands.size()));
  say(format("{}{}, each run like this:", sys::counted(file.commands.size(), "command"),
             skipped > 0 ? format(" ({} skipped)", skipped) : ""));
  return run({.spec = plan.spec, .quiet = options.quiet, .dry_run = true});
}

int each(EachOptions options, const Strings& operands) {
  check_usage(options, operands);
  options.run.spec = resolve_stored_spec(options.run);
  options.run.spec.is_detached = options.detach;
  const std::string given = operands.empty() ? "-" : operands[0];
  config::SweepFile file = config::parse_command_list(sys::read_user_list(given), given);
  config::CommandList& commands = file.commands;
  const std::size_t listed = commands.size();
  if (listed == 0) throw sys::Error(format("{} has no command", given == "-" ? "standard input" : given));

  const bool is_named = given != "-" && !given.starts_with("/dev/") && !given.starts_with("/proc/");
  store::SweepSource source{.name = is_named ? given : "bash"};
  if (is_named) source.file = sys::absolute_path(given);
  if (options.logs) source.logs = sys::absolute_path(*options.logs);

  host::LiveMachine machine;
  const state::Observation host = state::observe_host(machine);
  const batch::SweepPlan plan = batch::plan_sweep(host, options.run.spec);
  batch::check_commands(host, plan.spec, commands);

  // The folder is locked before its results are read.
  const std::string logs =
      options.logs.value_or(batch::usual_logs(is_named ? std::optional(given) : std::nullopt));
  auto recorder = std::make_unique<batch::Recorder>(ledger::new_job_id());
  const bool uses_logs = !options.detach || (options.resume && sys::exists(logs));
  if (uses_logs && !options.run.dry_run) recorder->keep_logs_in(logs);
  const run::Listener listener = make_listener(options.run.quiet);
  if (options.resume) commands = batch::select_unfinished(commands, logs, source.file, listener);
  const std::size_t skipped = listed - commands.size();

  if (options.run.dry_run) return rehearse(file, plan, skipped, options.run);
  if (!options.run.quiet && commands.size() > 0) announce(file, plan.spec.request);
  if (!options.detach) {
    const batch::Tally tally{.total = commands.size()};
    return sweep_here(
        {plan, std::move(commands), source.name, options.extras, tally, sys::absolute_path(".")}, *recorder,
        skipped, options.run);
  }

  recorder.reset();
  if (skipped > 0)
    listener.notice(format("skipping {} that succeeded before", sys::counted(skipped, "command")));
  const backend::Submission submission{options.run.spec, options.extras};
  print_submitted(backend::submit_sweep(submission, source, std::move(commands), listener), listener,
                  options.run.json);
  return 0;
}

}  // namespace

Command each_command() {
  const auto options = std::make_shared<EachOptions>();
  std::vector<Option> own = declare_stored_options(options->run);
  own.front().help = "How many GPUs for each command (default: 1)";
  own.push_back({0, "logs", "DIR", "Keep the logs here (default: FILE.logs)",
                 [options](const std::string& path) { options->logs = parse_path(path); }});
  own.push_back(in_reservation_option(options->run));
  own.push_back({'j', "jobs", "N", "Run at most N commands at once", [options](const std::string& text) {
                   options->extras.most_at_once = config::parse_count(text, 1);
                 }});
  own.push_back(flag(0, "resume", "Skip the commands that have succeeded before", options->resume));
  own.push_back(flag(0, "detach", "Print an id and return, as `submit` does", options->detach));
  own.push_back(flag(0, "json", "Print JSON", options->run.json));
  sys::append(own, declare_extras(options->extras));
  return {.name = "each",
          .summary = "Run a list of commands, each on its own GPUs as they come free",
          .operands = "[FILE|-]",
          .details =
              "A plain list, of one shell command a line, runs side by side. A script keeps its\norder. Exit "
              "code: 1 if any failed.",
          .options = std::move(own),
          .run = [options](const auto& operands) { return each(*options, operands); }};
}

}  // namespace gpuden::cli
