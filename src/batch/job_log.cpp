#include "batch/job_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diagnose/explanation.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::batch {

JobLog::JobLog(int fd) : path_(sys::read_link(format("/proc/self/fd/{}", fd)).value_or("")) {
  if (struct stat facts{}; fstat(fd, &facts) == 0) start_ = facts.st_size;
}

store::Status JobLog::with_cause(store::Status result) const {
  // A sweep's next command waits while we read.
  constexpr off_t kMostRead = 16 << 20;
  const bool has_only_a_code = result.cause.starts_with("exit ") || result.cause.starts_with("signal ");
  if (result.state != store::State::failed || !has_only_a_code) return result;

  const sys::Fd log = sys::open_file(path_, O_RDONLY | O_NONBLOCK);
  struct stat facts {};
  if (!log || fstat(log.get(), &facts) != 0 || !S_ISREG(facts.st_mode) || facts.st_size == start_)
    return result;
  // A job that writes to /dev/stderr with ">" has started its log afresh.
  const off_t start = facts.st_size < start_ ? 0 : start_;
  lseek(log.get(), std::max(start, facts.st_size - kMostRead), SEEK_SET);
  try {
    if (const auto summary = diagnose::summarise(diagnose::read_log(log.get())))
      result.cause += ": " + *summary;
  } catch (const sys::Error&) {
    // The result must be stored all the same.
  }
  return result;
}

}  // namespace gpuden::batch
