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
  bool failed = false;
  bool json = false;
};

struct LogsOptions {
  bool follows = false;
  std::optional<std::size_t> last_lines;
};

struct WaitOptions {
  bool all = false;
  bool json = false;
  std::optional<sys::Duration> longest;
};

std::vector<state::WantedRows> find_rows(const std::vector<backend::JobName>& names, bool opens_sweeps) {
  const store::Store store(sys::current_environment());
  std::vector<state::WantedRows> wanted;
  for (const backend::JobName& name : names) {
    wanted.push_back({state::read_submitted_job(store, name.id), opens_sweeps || name.line, name.line});
    if (name.line) state::SweepProgress(wanted.back().job).check_has_line(*name.line);
  }
  return wanted;
}

int list_jobs(const JobsOptions& options, const Strings& typed) {
  const store::Store store(sys::current_environment());
  std::vector<state::WantedRows> wanted =
      find_rows(backend::find_jobs(typed, backend::Among::submitted), true);
  const bool wants_older = options.all || (options.json && !options.failed);
  if (typed.empty()) {
    for (auto& job : wants_older ? state::read_submitted_jobs(store) : state::read_recent_jobs(store))
      wanted.push_back({std::move(job), options.all || options.failed});
  }
  state::JobList list = state::list_jobs(wanted);
  if (options.failed) state::keep_failures(list);
  if (options.json) {
    print(render::jobs_json(list));
  } else {
    print(options.failed ? render::failures_text(list) : render::jobs_text(list));
    const bool names_single_jobs = !typed.empty() && list.rows.size() == typed.size();
    if (names_single_jobs && !options.failed) print(render::usage_text(list));
  }
  const bool may_leave_some_out = typed.empty() && !wants_older && wanted.size() >= state::kFewestRecentJobs;
  if (may_leave_some_out) say("--all also lists older jobs");
  return 0;
}

int show_logs(const LogsOptions& options, const Strings& typed) {
  if (typed.size() != 1) throw sys::usage_error("`logs` needs one job's id", "`gpuden jobs` lists them");
  const auto heading = [is_first = true](const std::string& label) mutable {
    print(format("{}==> {} <==\n", std::exchange(is_first, false) ? "" : "\n", label));
  };
  backend::read_logs(backend::find_jobs(typed, backend::Among::submitted)[0],
                     {heading, print, options.follows, options.last_lines});
  return 0;
}

// A job may submit others before it ends.
void add_new_jobs(std::vector<backend::JobName>& names) {
  for (backend::JobName& name : backend::find_jobs_to_await()) {
    if (std::ranges::count(names, name.id, &backend::JobName::id) == 0) names.push_back(std::move(name));
  }
}

int wait_for_jobs(const WaitOptions& options, const Strings& typed) {
  if (typed.empty() != options.all)
    throw sys::usage_error("`wait` needs a job's id, or else --all", "`gpuden jobs` lists them");
  const sys::Deadline deadline =
      options.longest ? sys::Deadline(sys::from_now(*options.longest)) : std::nullopt;
  std::vector<backend::JobName> names = backend::find_jobs(typed, backend::Among::submitted);
  if (options.all) add_new_jobs(names);
  int code = 0;
  Strings unfinished;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto result = backend::await_end(names[i], deadline);
    if (!result) unfinished.push_back(names[i].label());
    if (result && result->state != store::State::succeeded) {
      say(format("job {}: {}: {}", names[i].label(), store::name_of(result->state), result->cause));
      code = typed.size() == 1 ? backend::exit_code_of(*result) : 1;
    }
    if (options.all && i + 1 == names.size()) add_new_jobs(names);
  }

  const sys::Error late(format("gave up; not ended yet: {}", sys::join(unfinished, ", ")), "",
                        sys::Error::Kind::busy);
  if (options.json)
    print(render::jobs_json(state::list_jobs(find_rows(names, false)), unfinished.empty() ? nullptr : &late));
  return unfinished.empty() ? code : report_failure(late, false);
}

}  // namespace

Command jobs_command() {
  const auto options = std::make_shared<JobsOptions>();
  return {.name = "jobs",
          .summary = "List your submitted jobs and sweeps, finished ones too",
          .operands = "[ID...]",
          .details = "A sweep's id lists its commands.",
          .options = {flag(0, "all", "Also older jobs, and each sweep's commands", options->all),
                      flag(0, "failed", "Only what has not succeeded, grouped by cause", options->failed),
                      flag(0, "json", "Print JSON", options->json)},
          .run = [options](const auto& typed) { return list_jobs(*options, typed); }};
}

Command logs_command() {
  const auto options = std::make_shared<LogsOptions>();
  const auto set_lines = [options](const std::string& text) {
    options->last_lines = config::parse_count(text, 0);
  };
  return {.name = "logs",
          .summary = "Print a submitted job's output",
          .operands = "ID",
          .details = "A sweep's id stands for all of its commands, and ID.LINE for one.",
          .options = {flag('f', "follow", "Go on until the job has ended", options->follows),
                      {'n', "lines", "N", "Only the last N lines", set_lines}},
          .run = [options](const auto& typed) { return show_logs(*options, typed); }};
}

Command wait_command() {
  const auto options = std::make_shared<WaitOptions>();
  const auto set_longest = [options](const std::string& text) {
    options->longest = config::parse_duration(text);
  };
  return {.name = "wait",
          .summary = "Wait until submitted jobs have ended",
          .operands = "[ID...]",
          .details =
              "Exit code: the job's own. For several jobs or a sweep: 0 if all succeeded, and\notherwise 1. "
              "75 if it gives up.",
          .options = {flag(0, "all", "All of your jobs on this host", options->all),
                      {'w', "wait", "DURATION", "Give up after this long, such as 10m", set_longest},
                      flag(0, "json", "Print the jobs as JSON", options->json)},
          .run = [options](const auto& typed) { return wait_for_jobs(*options, typed); }};
}

}  // namespace gpuden::cli
