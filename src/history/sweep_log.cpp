#include "history/sweep_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

constexpr std::string_view kHeading = "gpuden results 1";
constexpr const char* kOtherFolder = "choose another folder with --logs";

sys::Fd open_to_append(const std::string& path) {
  sys::Fd file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644));
  if (!file) throw sys::Error(format("cannot write {}: {}", path, std::strerror(errno)), kOtherFolder);
  return file;
}

std::string name_working_folder() { return sys::fingerprint(sys::absolute_path(".")); }

// Whether the file has anything in it. Throws if that is not ours.
bool check_heading(int file, const std::string& path) {
  std::string start(kHeading.size() + 1, '\0');
  const auto size = pread(file, start.data(), start.size(), 0);
  if (size == 0) return false;
  if (start != format("{}\n", kHeading))
    throw sys::Error(format("{} was not written by this gpuden", path), kOtherFolder);
  return true;
}

}  // namespace

SweepLog::SweepLog(std::string folder) : folder_(std::move(folder)), working_folder_(name_working_folder()) {
  sys::make_folder(folder_, 0755);
  const std::string path = folder_ + "/results";
  results_ = open_to_append(path);
  // This kind of lock belongs to the open file, and also keeps out release 0.2, whose lock is the process's.
  constexpr int kLockOpenFile = 37;  // F_OFD_SETLK
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fcntl(results_.get(), kLockOpenFile, &whole) != 0 && (errno == EAGAIN || errno == EACCES)) {
    throw sys::Error(format("another `gpuden each` is using {}, or a command of one still runs", folder_),
                     format("wait for it, or {}", kOtherFolder));
  }
  if (!check_heading(results_.get(), path) && !sys::append_line(results_.get(), kHeading))
    sys::throw_errno("write " + path);
}

sys::Fd SweepLog::open_log(const config::ListedCommand& command) const {
  const std::string path = log_path(folder_, command);
  sys::Fd log = open_to_append(path);
  if (!sys::append_line(log.get(), "$ " + command.text)) sys::throw_errno("write " + path);
  return log;
}

void SweepLog::note(const config::ListedCommand& command, std::string_view result) {
  const std::string action = format("write {}/results", folder_);
  if (struct stat status{}; fstat(results_.get(), &status) == 0 && status.st_nlink == 0)
    sys::throw_errno(action, ENOENT);
  const std::string line = format("{}\t{}\t{}\t{}", command.key, result,
                                  sys::base_name(log_path(folder_, command)), working_folder_);
  if (!sys::append_line(results_.get(), line)) sys::throw_errno(action);
}

std::string log_path(const std::string& folder, const config::ListedCommand& command) {
  return format("{}/{:04}-{}.log", folder, command.line, command.key.substr(10, 6));
}

void read_results(const std::string& folder, PastResults& past) {
  const std::string path = folder + "/results";
  if (!sys::exists(path)) return;
  const sys::Fd file = sys::open_input(path);
  check_heading(file.get(), path);
  const std::string here = name_working_folder();
  sys::for_each_line(file.get(), path, [&](std::string_view line) {
    const auto fields = sys::split(line, '\t');
    if (fields.size() < 2) return;
    // Release 0.2 names no folder.
    const bool ran_here = fields.size() < 4 || fields[3] == here;
    if (ran_here) past.has_succeeded[std::string(fields[0])] = fields[1] == "ok";
    if (!ran_here && fields[1] == "ok") past.has_successes_elsewhere = true;
  });
}

void append_to_log(const std::string& path, std::string_view line) {
  const sys::Fd log(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC | O_NOCTTY));
  if (log) sys::append_line(log.get(), line);
}

}  // namespace gpuden::history
