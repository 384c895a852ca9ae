#include "workspace/temp_folder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "config/units.hpp"
#include "grant/pool.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/remove_tree.hpp"
#include "sys/text.hpp"

namespace gpuden::workspace {
namespace {

constexpr std::string_view kPrefix = "gpuden-";

// Hosts may share a TMPDIR without seeing each other's locks, so each removes only the names that end in its
// tag.
std::string host_tag() { return "." + sys::fingerprint(sys::host_name()).substr(12); }

bool is_job_folder(std::string_view name, std::string_view tag) {
  if (!name.starts_with(kPrefix) || !name.ends_with(tag)) return false;
  return grant::is_job_id(name.substr(kPrefix.size(), name.size() - kPrefix.size() - tag.size()));
}

bool is_too_long(const std::string& base) {
  return temp_folder_path(base, "12345678").size() > kLongestTempPath;
}

// PBS makes /var/tmp/pbs.JOB-ID, which is always too long. Its parent is the same space, and open to all.
std::optional<std::string> shared_folder_above(const std::string& path) {
  const std::string parent = path.substr(0, path.rfind('/'));
  struct stat own {};
  struct stat above {};
  if (stat(path.c_str(), &own) != 0 || stat(parent.c_str(), &above) != 0) return std::nullopt;
  const bool is_same_space = own.st_dev == above.st_dev && (above.st_mode & S_ISVTX) != 0;
  return is_same_space ? std::optional(parent) : std::nullopt;
}

std::optional<std::string> find_flaw(const std::string& base) {
  if (!base.starts_with('/')) return "is not an absolute path";
  if (is_too_long(base)) return "is too long for sockets below it";
  return find_space_flaw(base);
}

sys::Fd open_folder(const std::string& path) {
  return sys::open_file(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
}

std::string mark_to_keep(const std::string& folder) { return folder + "/.gpuden-keep"; }

std::optional<std::string> remove_job_folder(const std::string& path) {
  constexpr config::Bytes kMuch = 64 * config::kMiB;
  if (unlinkat(AT_FDCWD, path.c_str(), AT_REMOVEDIR) == 0 || sys::exists(mark_to_keep(path)))
    return std::nullopt;
  const sys::Removal removal = sys::remove_tree(path);
  if (!removal.is_complete) return "could not remove all of " + path;
  if (removal.bytes < kMuch) return std::nullopt;
  return format("removed {} that a job left in its TMPDIR, {}; --tmp-dir names a folder that lasts",
                config::format_size(removal.bytes), path);
}

}  // namespace

std::optional<std::string> find_space_flaw(const std::string& base) {
  struct statvfs space {};
  if (statvfs((base + "/.").c_str(), &space) != 0) return format("cannot be used ({})", std::strerror(errno));
  if (access(base.c_str(), W_OK | X_OK) != 0) return format("cannot be written ({})", std::strerror(errno));
  if ((space.f_flag & ST_NOEXEC) != 0) return "is mounted noexec";
  if ((space.f_blocks > 0 && space.f_bavail == 0) || (space.f_files > 0 && space.f_favail == 0))
    return "is full";
  return std::nullopt;
}

std::string temp_folder_path(const std::string& base, std::string_view job_id) {
  return format("{}/{}{}{}", base, kPrefix, job_id, host_tag());
}

TempBase choose_temp_base(const sys::Environment& environment, const std::optional<std::string>& scratch,
                          bool in_batch_job) {
  std::string wanted = sys::lookup_filled(environment, "TMPDIR").value_or(scratch.value_or("/tmp"));
  while (wanted.size() > 1 && wanted.ends_with('/')) wanted.pop_back();
  // Beside an outer job's folder rather than inside it, where the path would be too long.
  if (is_job_folder(sys::base_name(wanted), host_tag())) wanted = wanted.substr(0, wanted.rfind('/'));
  if (in_batch_job && is_too_long(wanted)) wanted = shared_folder_above(wanted).value_or(wanted);

  Strings flaws;
  for (const std::string& base : Strings{wanted, "/tmp", "/var/tmp", "/dev/shm"}) {
    if (!flaws.empty() && base == wanted) continue;
    const auto flaw = find_flaw(base);
    if (!flaw && flaws.empty()) return {.path = base};
    if (!flaw) return {.path = base, .notice = format("the temp folder is in {}, since {}", base, flaws[0])};
    flaws.push_back(format("{} {}", base, *flaw));
  }
  throw sys::Error("there is no place for the job's temp folder: " + sys::join(flaws, "; "),
                   "set TMPDIR to a short path that you can write and execute in");
}

Strings remove_stale_temp_folders(const std::string& beside) {
  Strings notices;
  const std::string base = beside.substr(0, beside.rfind('/'));
  const std::string tag = host_tag();
  for (const auto& name : sys::list_directory(base)) {
    if (!is_job_folder(name, tag)) continue;
    const std::string path = format("{}/{}", base, name);
    const sys::Fd folder = open_folder(path);
    struct stat status {};
    if (!folder || fstat(folder.get(), &status) != 0 || status.st_uid != geteuid()) continue;
    if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0) continue;
    const auto notice = remove_job_folder(path);
    // What cannot be removed would be mentioned at every launch.
    if (notice && !sys::exists(path)) notices.push_back(*notice);
  }
  return notices;
}

void keep_job_folder_above(const std::string& path, std::string_view outer_job) {
  const std::string tag = host_tag();
  for (std::string folder = path; !folder.empty(); folder.erase(folder.rfind('/'))) {
    const std::string_view name = sys::base_name(folder);
    if (!is_job_folder(name, tag) || name == format("{}{}{}", kPrefix, outer_job, tag)) continue;
    sys::make_folder(folder, S_IRWXU);
    const sys::Fd lock = open_folder(folder);
    if (!lock || (flock(lock.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK))
      throw sys::Error(format("--tmp-dir: {} is a crashed job's, and another run is removing it", folder));
    return sys::write_file(mark_to_keep(folder), "");
  }
}

TempFolder::TempFolder(std::string path) : path_(std::move(path)) {
  const std::string action = "make the temp folder " + path_;
  // Another run may take the folder for stale before it is locked. One that is stopped costs only the lock.
  const sys::Time give_up = sys::from_now(200ms);
  for (bool made = false;; made = true) {
    const mode_t callers = umask(0);
    const int result = mkdir(path_.c_str(), S_IRWXU);
    umask(callers);
    if (result != 0 && (!made || errno != EEXIST)) sys::throw_errno(action);
    lock_ = open_folder(path_);
    struct stat status {};
    if (!lock_ && errno == ENOENT) continue;
    if (!lock_ || fstat(lock_.get(), &status) != 0) sys::throw_errno(action);
    if (result != 0 && status.st_uid != geteuid()) sys::throw_errno(action, EEXIST);
    const bool contested = flock(lock_.get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if ((!contested || sys::passed(give_up)) && sys::exists(path_)) return;
    sys::sleep_for(1ms);
  }
}

std::optional<std::string> TempFolder::remove() {
  const sys::Fd lock = std::move(lock_);
  try {
    return lock ? remove_job_folder(path_) : std::nullopt;
  } catch (const sys::Error&) {
    return "could not remove all of " + path_;
  }
}

}  // namespace gpuden::workspace
