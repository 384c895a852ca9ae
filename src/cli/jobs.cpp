#include "backend/following.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "render/job_list.hpp"
#include "state/sweep_progress.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct JobsOptions {
  bool all = false;
  bool json = false;
};

int list_jobs(const JobsOptions& options, const Strings& typed) {
  const store::Store store(sys::current_environment());
  std::vector<state::WantedRows> wanted;
  for (const backend::JobName& name : backend::find_jobs(typed, backend::Among::submitted)) {
    wanted.push_back({state::read_submitted_job(store, name.id), true, name.line});
    if (name.line) state::SweepProgress(wanted.back().job).check_has_line(*name.line);
  }
  if (typed.empty()) {
    const bool wants_all = options.all || options.json;
    for (auto& job : wants_all ? state::read_submitted_jobs(store) : state::read_recent_jobs(store))
      wanted.push_back({std::move(job), options.all});
  }
  const state::JobList list = state::list_jobs(wanted);
  print(options.json ? render::jobs_json(list) : render::jobs_text(list));
  const bool may_leave_some_out =
      typed.empty() && !options.all && !options.json && wanted.size() >= state::kFewestRecentJobs;
  if (may_leave_some_out) say("--all also lists older jobs");
  return 0;
}

int show_logs(const Strings& typed, bool follows) {
  if (typed.size() != 1) throw sys::usage_error("`logs` needs one job's id", "`gpuden jobs` lists them");
  const auto heading = [is_first = true](const std::string& label) mutable {
    print(format("{}==> {} <==\n", std::exchange(is_first, false) ? "" : "\n", label));
  };
  backend::read_logs(backend::find_jobs(typed, backend::Among::submitted)[0], {heading, print, follows});
  return 0;
}

int wait_for_jobs(const Strings& typed) {
  if (typed.empty()) throw sys::usage_error("`wait` needs a job's id", "`gpuden jobs` lists them");
  int code = 0;
  for (const backend::JobName& name : backend::find_jobs(typed, backend::Among::submitted)) {
    const store::Status result = backend::await_end(name);
    if (result.state == store::State::succeeded) continue;
    say(format("job {}: {}: {}", name.label(), store::name_of(result.state), result.cause));
    code = typed.size() == 1 ? backend::exit_code_of(result) : 1;
  }
  return code;
}

}  // namespace

Command jobs_command() {
  const auto options = std::make_shared<JobsOptions>();
  return {.name = "jobs",
          .summary = "List your submitted jobs and sweeps, finished ones too",
          .operands = "[ID...]",
          .details = "A sweep's id lists its commands.",
          .options = {flag(0, "all", "Also older jobs, and each sweep's commands", options->all),
                      flag(0, "json", "Print JSON", options->json)},
          .run = [options](const auto& typed) { return list_jobs(*options, typed); }};
}

Command logs_command() {
  const auto follows = std::make_shared<bool>();
  return {.name = "logs",
          .summary = "Print a submitted job's output",
          .operands = "ID",
          .details = "A sweep's id stands for all of its commands, and ID.LINE for one.",
          .options = {flag('f', "follow", "Go on until the job has ended", *follows)},
          .run = [follows](const auto& typed) { return show_logs(typed, *follows); }};
}

Command wait_command() {
  return {.name = "wait",
          .summary = "Wait until submitted jobs have ended",
          .operands = "ID...",
          .details =
              "Exit code: the job's own. For several jobs or a sweep: 0 if all succeeded, and otherwise 1.",
          .run = wait_for_jobs};
}

}  // namespace gpuden::cli
