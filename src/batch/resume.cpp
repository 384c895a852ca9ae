#include "batch/resume.hpp"

#include <sys/stat.h>

#include "history/sweep_log.hpp"
#include "state/submitted.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {
namespace {

std::vector<state::SubmittedJob> find_detached_sweeps(const std::optional<std::string>& file) {
  const sys::Environment environment = sys::current_environment();
  if (!file || !store::Store::has_a_place(environment)) return {};
  std::vector<state::SubmittedJob> sweeps = state::read_submitted_jobs(store::Store(environment));
  const std::string here = sys::absolute_path(".");
  std::erase_if(sweeps, [&](const state::SubmittedJob& job) {
    const auto& source = job.description.sweep;
    return !source || source->file != file || job.description.folder != here;
  });
  return sweeps;
}

double time_of_last_result(const std::string& logs) {
  struct stat status {};
  if (stat((logs + "/results").c_str(), &status) != 0) return 0;
  return sys::seconds_in(std::chrono::seconds(status.st_mtim.tv_sec) +
                         std::chrono::nanoseconds(status.st_mtim.tv_nsec));
}

}  // namespace

config::CommandList without_successes(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener) {
  std::multimap<double, std::string> folders{{time_of_last_result(logs), logs}};
  for (const state::SubmittedJob& sweep : find_detached_sweeps(file)) {
    if (!sweep.is_over())
      throw sys::Error(format("sweep {} of this file has not ended", sweep.id()),
                       "wait for it, or cancel it");
    const std::string folder = sweep.folder.logs(sweep.description.sweep.value_or(store::SweepSource{}));
    folders.emplace(time_of_last_result(folder), folder);
  }
  history::PastResults past;
  for (const auto& [time, folder] : folders) history::read_results(folder, past);
  if (past.has_successes_elsewhere)
    listener.notice("what has succeeded in another working folder does not count here");
  return list.only([&](const config::ListedCommand& command) {
    const auto found = past.has_succeeded.find(command.key);
    return found == past.has_succeeded.end() || !found->second;
  });
}

}  // namespace gpuden::batch
