#include "store/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "history/store.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/remove_tree.hpp"

namespace gpuden::store {

bool Store::has_a_place(const sys::Environment& environment) {
  return history::state_folder(environment).has_value();
}

Store::Store(const sys::Environment& environment) {
  const auto state = history::state_folder(environment);
  if (!state)
    throw sys::Error("submitted jobs are kept in your home, and HOME is not set",
                     "set HOME or XDG_STATE_HOME");
  path_ = format("{}/jobs-{}", *state, geteuid());
  struct stat status {};
  if (stat(path_.c_str(), &status) != 0) return;
  // Whoever can write there chooses what a rerun runs.
  if (status.st_uid != geteuid())
    throw sys::Error(format("{} is another user's", path_), "set XDG_STATE_HOME to a folder of your own");
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(path_.c_str(), S_IRWXU) != 0)
    sys::throw_errno("keep others out of " + path_);
}

std::vector<std::string> Store::ids() const {
  std::vector<std::string> names = sys::list_directory(path_);
  std::erase_if(names, [](const std::string& name) { return !grant::is_job_id(name); });
  return names;
}

JobFolder Store::folder_of(std::string_view id) const { return JobFolder(format("{}/{}", path_, id)); }

bool Store::has(std::string_view id) const {
  return grant::is_job_id(id) && sys::exists(folder_of(id).path());
}

JobFolder Store::write_draft(const Description& description, const config::CommandList* commands) const {
  history::make_own_folder(path_);
  return JobFolder::write_draft(path_, description, commands);
}

std::vector<std::string> Store::find_old_jobs() const {
  const time_t now = time(nullptr);
  std::vector<std::string> old;
  for (auto& name : sys::list_directory(path_)) {
    const std::string path = format("{}/{}", path_, name);
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) continue;
    const std::chrono::seconds age(now - status.st_mtime);
    if (name.starts_with("removed-") || (name.starts_with("draft-") && age > std::chrono::days(1)))
      sys::remove_tree(path);
    if (grant::is_job_id(name) && age > kKeptFor) old.push_back(std::move(name));
  }
  return old;
}

void Store::remove(std::string_view id) const {
  const std::string removed = format("{}/removed-{}", path_, id);
  if (std::rename(folder_of(id).path().c_str(), removed.c_str()) == 0) sys::remove_tree(removed);
}

}  // namespace gpuden::store
