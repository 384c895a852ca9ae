#include "workspace/lasting_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "sys/files.hpp"
#include "sys/format.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::workspace {
namespace {

// As the time of the last change, so whatever a job writes to is no longer marked. It is an odd hour
// of 1970: Nix gives its files the first second, and reproducible archives often none.
constexpr timespec kMark{.tv_sec = 4'711'338, .tv_nsec = 0};

void remove_mount_points(const std::string& folder) {
  for (const auto& name : sys::list_directory(folder)) {
    const std::string path = format("{}/{}", folder, name);
    if (is_mount_point(path)) std::remove(path.c_str());
  }
}

}  // namespace

sys::Fd enter_lasting_folder(const std::string& path, std::string_view outer_job) {
  keep_job_folder_above(path, outer_job);
  sys::make_folder(path, S_IRWXU);
  sys::Fd folder = sys::open_file(path, O_RDONLY | O_DIRECTORY);
  if (!folder) return {};
  if (flock(folder.get(), LOCK_EX | LOCK_NB) == 0) remove_mount_points(path);
  // Another job may be removing them just now. One that is stopped at it costs only the lock.
  const sys::Time give_up = sys::from_now(1s);
  while (flock(folder.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK && !sys::passed(give_up))
    sys::sleep_for(1ms);
  return folder;
}

void mark_as_mount_point(const std::string& path) {
  const std::array times{kMark, kMark};
  utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
}

bool is_mount_point(const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) return false;
  if (S_ISREG(status.st_mode) && status.st_size > 0) return false;
  return status.st_mtim.tv_sec == kMark.tv_sec && status.st_mtim.tv_nsec == 0;
}

}  // namespace gpuden::workspace
