#include "history/sweep_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

constexpr std::string_view kHeading = "gpuden results 1";

sys::Fd open_to_append(const std::string& path) {
  sys::Fd file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644));
  if (!file)
    throw sys::Error(format("cannot write {}: {}", path, std::strerror(errno)),
                     "choose another folder with --logs");
  return file;
}

}  // namespace

SweepLog::SweepLog(std::string folder) : folder_(std::move(folder)) {
  sys::make_folder(folder_, 0755);
  const std::string path = folder_ + "/results";
  results_ = open_to_append(path);
  // This kind of lock is not inherited, so it ends with this process.
  struct flock whole {};
  whole.l_type = F_WRLCK;
  if (fcntl(results_.get(), F_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES))
    throw sys::Error(format("another `gpuden each` is using {}", folder_),
                     "wait for it, or choose another folder with --logs");
  bool is_new = true;
  sys::for_each_line(results_.get(), path, [&](std::string_view line) {
    if (std::exchange(is_new, false) && line != kHeading)
      throw sys::Error(format("{} was not written by this gpuden", path),
                       "choose another folder with --logs");
    const auto fields = sys::split(line, '\t');
    if (fields.size() < 2) return;
    if (fields[1] == "ok") succeeded_.emplace(fields[0]);
    if (fields[1] != "ok") succeeded_.erase(std::string(fields[0]));
  });
  // The empty line ends a torn one.
  if (!sys::write_all(results_.get(), format("{}\n", is_new ? kHeading : "")))
    sys::throw_errno("write " + path);
}

std::string SweepLog::path_of(const config::ListedCommand& command) const {
  return format("{}/{:04}-{}.log", folder_, command.line, command.key.substr(10, 6));
}

sys::Fd SweepLog::open_log(const config::ListedCommand& command) const {
  sys::Fd log = open_to_append(path_of(command));
  if (!sys::write_all(log.get(), format("$ {}\n", command.text)))
    sys::throw_errno("write " + path_of(command));
  return log;
}

void SweepLog::note(const config::ListedCommand& command, std::string_view result) {
  if (!sys::write_all(results_.get(),
                      format("{}\t{}\t{}\n", command.key, result, sys::base_name(path_of(command)))))
    sys::throw_errno(format("write {}/results", folder_));
}

}  // namespace gpuden::history
