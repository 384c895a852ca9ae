#include "batch/job_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "diagnose/explanation.hpp"
#include "sys/child.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace gpuden::batch {

JobLog::JobLog(sys::Fd file, const std::string& job_id) : file_(std::move(file)), title_("log:" + job_id) {
  if (struct stat facts{}; fstat(file_.get(), &facts) == 0) start_ = facts.st_size;
  fcntl(exit(), F_SETFL, O_NONBLOCK);
  start_scribe();
}

void JobLog::start_scribe() {
  scribe_ = sys::checked(fork(), "start a command");
  if (scribe_ != 0) return;
  sys::block_all_signals();
  setsid();
  sys::set_process_title(title_);
  sys::close_all_except(descriptors());
  while (sys::await_readable(exit(), std::nullopt) && copy_what_is_there()) {
  }
  _exit(0);
}

// On a full disk the output is dropped, and the job goes on.
bool JobLog::copy_what_is_there() const {
  std::array<char, 1 << 16> buffer;
  ssize_t size = 0;
  // More than a pipe can hold, and yet an end if the job never pauses.
  constexpr int kMostReads = 32;
  lockf(lock_.get(), F_LOCK, 0);
  for (int reads = 0; reads < kMostReads && (size = read(exit(), buffer.data(), buffer.size())) > 0; ++reads)
    sys::write_all(file(), {buffer.data(), static_cast<std::size_t>(size)});
  lockf(lock_.get(), F_ULOCK, 0);
  return size != 0;
}

void JobLog::look_after_scribe() {
  int status = 0;
  if (!scribe_ || waitpid(*scribe_, &status, WNOHANG | WUNTRACED) != *scribe_) return;
  if (WIFSTOPPED(status)) {
    kill(*scribe_, SIGCONT);
  } else if (WIFSIGNALED(status)) {
    start_scribe();
  } else {
    scribe_.reset();
  }
}

void JobLog::dismiss_scribe() {
  const bool has_writers = copy_what_is_there();
  if (scribe_ && !has_writers) sys::await_exit(*scribe_);
  scribe_.reset();
}

store::Status JobLog::with_cause(store::Status result) const {
  // A sweep's next command waits while we read.
  constexpr off_t kMostRead = 16 << 20;
  copy_what_is_there();
  const bool has_only_a_code = result.cause.starts_with("exit ") || result.cause.starts_with("signal ");
  struct stat facts {};
  if (result.state != store::State::failed || !has_only_a_code || fstat(file(), &facts) != 0) return result;
  if (!S_ISREG(facts.st_mode) || facts.st_size <= start_) return result;

  lseek(file(), std::max(start_, facts.st_size - kMostRead), SEEK_SET);
  try {
    if (const auto summary = diagnose::summarise_job(file())) result.cause += ": " + *summary;
  } catch (const sys::Error&) {
    // The result must be stored all the same.
  }
  return result;
}

}  // namespace gpuden::batch
