#include "backend/cleaning.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "config/units.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct CleanOptions {
  std::optional<sys::Duration> older_than;
  bool dry_run = false;
};

int clean(const CleanOptions& options, const Strings& typed) {
  if (typed.empty() == !options.older_than) {
    throw sys::usage_error("`clean` needs either jobs' ids or --older-than",
                           "for example: gpuden clean --older-than 30d");
  }
  const store::Store store(sys::current_environment());
  const auto chosen = options.older_than ? backend::find_old_jobs(store, *options.older_than)
                                         : backend::find_removable_jobs(
                                               store, backend::find_jobs(typed, backend::Among::submitted));
  if (!options.dry_run) store.clear_remains();

  std::size_t removed = 0;
  for (const state::SubmittedJob& job : chosen) {
    if (options.dry_run || store.remove(job.id(), job.run)) {
      print(job.id() + "\n");
      ++removed;
    } else {
      say(format("job {} has just been rerun, and stays", job.id()));
    }
  }
  say(format("{} {}, logs included", options.dry_run ? "it would remove" : "removed",
             sys::counted(removed, "job")));
  const bool has_missed_a_named_job = !typed.empty() && removed < chosen.size();
  return has_missed_a_named_job ? 1 : 0;
}

}  // namespace

Command clean_command() {
  const auto options = std::make_shared<CleanOptions>();
  return {.name = "clean",
          .summary = "Remove submitted jobs that have ended, with their logs",
          .operands = "[ID...]",
          .details = "It prints their ids. Nothing else removes a job, unless you set keep_jobs.",
          .options = {{0, "older-than", "DURATION", "All that ended this long ago, such as 30d",
                       [options](const std::string& text) {
                         options->older_than = config::parse_duration(text);
                       }},
                      flag(0, "dry-run", "Only say which", options->dry_run)},
          .run = [options](const auto& typed) { return clean(*options, typed); }};
}

}  // namespace gpuden::cli
