#include "backend/rerun.hpp"

#include "cli/output.hpp"
#include "cli/submit_options.hpp"
#include "sys/format.hpp"

namespace gpuden::cli {
namespace {

using Kind = batch::Selection::Kind;

struct RerunOptions {
  bool failed = false;
  bool lost = false;
  bool dry_run = false;
  std::vector<std::pair<std::string, std::string>> changes;  // options' names and values, as they were typed
  // These take the values too, so that a wrong one is refused at once.
  RunOptions trial;
  store::Extras trial_extras;
};

std::vector<Option> declare_changeable(RunOptions& options, store::Extras& extras) {
  std::vector<Option> all = declare_stored_options(options);
  sys::append(all, declare_extras(extras));
  std::erase_if(all, [](const Option& option) {
    return !sys::is_one_of(
        option.name, "gpus gpu-ids model min-mem share cpus mem threads time grace fence resumable retries");
  });
  return all;
}

void apply_changes(const RerunOptions& given, plan::Options& stored, store::Extras& extras) {
  RunOptions options{.spec = {stored}};
  const std::vector<Option> all = declare_changeable(options, extras);
  for (const auto& [name, value] : given.changes) {
    for (const Option& option : all) {
      if (option.name == name) option.apply(value);
    }
  }
  stored = options.spec;
}

std::string describe(const backend::Rerun& rerun) {
  const state::SubmittedJob& job = rerun.job;
  const std::string part = rerun.commands ? format("{} of ", sys::counted(*rerun.commands, "command")) : "";
  return format("{}job {} ({}): {}", part, job.id(), store::name_of(job.status.state), job.what());
}

int rerun(const RerunOptions& options, const Strings& typed) {
  if (typed.empty() && !options.failed && !options.lost)
    throw sys::usage_error("`rerun` needs a job's id, --failed or --lost", "`gpuden jobs` lists them");
  backend::RerunRequest request{backend::find_jobs(typed, backend::Among::submitted)};
  if (options.lost) request.kind = Kind::lost;
  if (options.failed) request.kind = Kind::failed;
  if (!options.changes.empty()) request.amend = std::bind_front(apply_changes, std::cref(options));

  const backend::RerunPlan plan = backend::plan_reruns(request);
  const run::Listener listener = make_listener(false);
  int code = 0;
  for (const sys::Error& refusal : plan.refusals) code = report_failure(refusal, false);
  for (const backend::Rerun& each : plan.reruns) {
    if (options.dry_run) {
      print(sys::printable("would rerun " + describe(each)) + "\n");
      continue;
    }
    say("taking " + describe(each));
    try {
      print_submitted(backend::start_again(each, request, listener), listener);
    } catch (const sys::Error& error) {
      code = report_failure(error, false);
    }
  }
  for (const std::string& left : plan.left) say("leaving " + left);
  if (plan.reruns.empty() && plan.refusals.empty())
    say(format("nothing {}{}", request.kind == Kind::lost ? "was lost" : "has failed",
               plan.left.empty() ? "" : " that is to be rerun"));
  return code;
}

}  // namespace

Command rerun_command() {
  const auto options = std::make_shared<RerunOptions>();
  std::vector<Option> own{
      flag(0, "failed", "Only what failed, timed out, was lost or was skipped", options->failed),
      flag(0, "lost", "Only what was lost, as in a reboot", options->lost),
      flag(0, "dry-run", "Say what would run; start nothing", options->dry_run)};
  for (Option option : declare_changeable(options->trial, options->trial_extras)) {
    option.apply = [options, name = option.name, check = option.apply](const std::string& value) {
      check(value);
      options->changes.emplace_back(name, value);
    };
    own.push_back(std::move(option));
  }
  return {.name = "rerun",
          .summary = "Submit ended jobs again, under the same ids",
          .operands = "[ID...]",
          .details =
              "A sweep's id stands for all of its commands, and ID.LINE for one.\nWhat was skipped because "
              "of them is taken too.",
          .options = std::move(own),
          .run = [options](const auto& typed) { return rerun(*options, typed); }};
}

}  // namespace gpuden::cli
