#include "store/recent_runs.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "grant/pool.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::store {
namespace {

bool touch(const std::string& path) {
  return static_cast<bool>(sys::open_file(path, O_WRONLY | O_CREAT, 0600));
}

}  // namespace

Strings list_job_ids(const std::string& jobs) {
  Strings names = sys::list_directory(jobs);
  std::erase_if(names, [](const std::string& name) { return !grant::is_job_id(name); });
  return names;
}

std::string RecentRuns::entry(std::string_view id, int run) const {
  return format("{}/{}.{}", path_, id, run);
}

Strings RecentRuns::ids() const {
  const std::string seal = path_ + "/complete";
  if (!sys::exists(seal)) {
    Strings all = list_job_ids(jobs_);
    mkdir(path_.c_str(), S_IRWXU);
    const auto enter = [&](const std::string& id) { return touch(entry(id, 0)); };
    if (!std::ranges::all_of(all, enter) || !touch(seal)) return all;
  }
  std::set<std::string> ids;
  for (const auto& name : sys::list_directory(path_)) {
    const std::string id = name.substr(0, name.find('.'));
    if (grant::is_job_id(id)) ids.insert(id);
  }
  return {ids.begin(), ids.end()};
}

void RecentRuns::add(std::string_view id, int run) const {
  mkdir(path_.c_str(), S_IRWXU);
  if (!touch(entry(id, run))) sys::throw_errno("write in " + path_);
}

void RecentRuns::forget(std::string_view id, int run) const {
  for (int each = 0; each <= run; ++each) unlink(entry(id, each).c_str());
}

}  // namespace gpuden::store
