#include "store/store.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "history/store.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/remove_tree.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

// Ages, for what does not exist.
sys::Duration time_since_change(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return sys::Duration::max();
  return std::chrono::system_clock::now().time_since_epoch() - std::chrono::seconds(status.st_mtime);
}

}  // namespace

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

Strings Store::ids() const { return list_job_ids(path_); }

JobFolder Store::folder_of(std::string_view id) const { return JobFolder(format("{}/{}", path_, id)); }

bool Store::has(std::string_view id) const {
  return grant::is_job_id(id) && sys::exists(folder_of(id).path());
}

JobFolder Store::write_draft(const Description& description, const Attachments& attachments) const {
  history::make_own_folder(path_);
  return JobFolder::write_draft(path_, description, attachments);
}

Strings Store::find_untouched(sys::Duration length) const {
  Strings old = ids();
  std::erase_if(old, [&](const std::string& id) { return time_since_change(folder_of(id).path()) < length; });
  return old;
}

bool Store::remove(std::string_view id, int last_run) const {
  const JobFolder folder = folder_of(id);
  if (!folder.bar_run(last_run + 1)) return false;
  discard(folder, id);
  recent_runs().forget(id, last_run + 1);
  return true;
}

void Store::discard(const JobFolder& folder, std::string_view id) const {
  const std::string removed = format("{}/removed-{}", path_, id);
  const bool has_gone = std::rename(folder.path().c_str(), removed.c_str()) == 0 || errno == ENOENT;
  if (!has_gone) sys::throw_errno("remove " + folder.path());
  sys::remove_tree(removed);
}

void Store::clear_remains() const {
  for (const auto& name : sys::list_directory(path_)) {
    const std::string path = format("{}/{}", path_, name);
    const bool is_abandoned_draft =
        name.starts_with("draft-") && time_since_change(path) > std::chrono::days(1);
    if (is_abandoned_draft || name.starts_with("removed-")) sys::remove_tree(path);
  }
}

bool Store::is_time_to_tidy() const {
  constexpr std::size_t kFewJobs = 200;
  const std::string stamp = path_ + "/tidied";
  if (time_since_change(stamp) < 1h) return false;
  rmdir(stamp.c_str());
  if (ids().size() > kFewJobs) mkdir(stamp.c_str(), S_IRWXU);
  return true;
}

}  // namespace gpuden::store
