#include "backend/cleaning.hpp"

#include <set>

#include "ledger/runner_names.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::backend {
namespace {

using state::SubmittedJob;

void check_has_ended(const SubmittedJob& job) {
  if (job.elsewhere)
    throw sys::Error(format("job {} is {}, and may still run", job.id(), *job.elsewhere), "do this there");
  const bool runs_though_damaged = !job.is_readable && ledger::contact_runner(job.id()).held;
  if (!job.is_over() || runs_though_damaged)
    throw sys::Error(format("job {} has not ended", job.id()), "cancel it first");
}

}  // namespace

std::vector<SubmittedJob> find_old_jobs(const store::Store& store, sys::Duration age) {
  const double latest_end = sys::seconds_since_1970() - sys::seconds_in(age);
  std::map<std::string, SubmittedJob> old;
  for (const auto& id : store.find_untouched(age)) {
    SubmittedJob job = state::read_submitted_job(store, id);
    if (job.is_readable && job.is_over() && job.status.written <= latest_end) old.emplace(id, std::move(job));
  }
  if (old.empty()) return {};

  // The latest first, so that a whole chain stays for its last job.
  std::vector<SubmittedJob> all = state::read_submitted_jobs(store);
  std::ranges::reverse(all);
  for (const SubmittedJob& job : all) {
    if (old.contains(job.id())) continue;
    for (const auto& earlier : job.description.extras.prerequisites()) old.erase(earlier);
  }
  std::vector<SubmittedJob> jobs;
  for (auto& [id, job] : old) jobs.push_back(std::move(job));
  return jobs;
}

std::vector<SubmittedJob> find_removable_jobs(const store::Store& store, const std::vector<JobName>& names) {
  std::vector<SubmittedJob> jobs;
  std::set<std::string> ids;
  for (const JobName& name : names) {
    if (name.line)
      throw sys::Error(format("{} is one command of a sweep", name.label()), "name the whole sweep");
    if (!ids.insert(name.id).second) continue;
    SubmittedJob& job = jobs.emplace_back(state::read_submitted_job(store, name.id));
    check_has_ended(job);
    if (!job.is_readable) job.run = job.folder.count_runs();
  }
  for (const SubmittedJob& job : state::read_recent_jobs(store)) {
    for (const auto& earlier : job.description.extras.prerequisites()) {
      if (!job.is_over() && ids.contains(earlier))
        throw sys::Error(format("job {} comes after {}, and has not ended", job.id(), earlier));
    }
  }
  return jobs;
}

void apply_keep_jobs(const store::Store& store, sys::Duration length) {
  if (!store.is_time_to_tidy()) return;
  store.clear_remains();
  for (const SubmittedJob& job : find_old_jobs(store, length)) store.remove(job.id(), job.run);
}

}  // namespace gpuden::backend
