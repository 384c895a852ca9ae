#pragma once

#include <optional>
#include <string>

#include "sys/environment.hpp"
#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace gpuden::workspace {

// Ray adds 68 bytes to TMPDIR for a socket's path, which may have 107.
constexpr std::size_t kLongestTempPath = 39;

// Why a job could not write and run files in this folder: "is full".
std::optional<std::string> find_space_flaw(const std::string& base);

struct TempBase {
  std::string path;
  std::optional<std::string> notice;  // why it is not the expected one
};

// The first of TMPDIR or else the scheduler's `scratch`, /tmp, /var/tmp and /dev/shm that is short, writable,
// not full, and allows execution.
TempBase choose_temp_base(const sys::Environment& environment, const std::optional<std::string>& scratch,
                          bool in_batch_job);
std::string temp_folder_path(const std::string& base, std::string_view job_id);
// Removes the folders that this user's crashed jobs left on this host, beside the one with this path.
// It returns what the user should be told.
Strings remove_stale_temp_folders(const std::string& beside);
// If the path is in the folder of a job other than `outer_job`, such as a crashed one, that is never removed
// from now on.
void keep_job_folder_above(const std::string& path, std::string_view outer_job);

// A job's folder. It is in use for as long as a copy of its descriptor, which carries a lock, is open.
class TempFolder {
 public:
  explicit TempFolder(std::string path);
  // One that another process has made.
  TempFolder(std::string path, sys::Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { remove(); }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int fd() const { return lock_.get(); }
  // A notice if something is left, or if it held much.
  std::optional<std::string> remove();

 private:
  std::string path_;
  sys::Fd lock_;
};

}  // namespace gpuden::workspace
