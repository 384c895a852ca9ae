#pragma once

#include <sys/types.h>

#include "store/status.hpp"
#include "sys/fd.hpp"

namespace gpuden::batch {

// The part of a job's log that one try writes.
//
// The job writes to a pipe, since it could cut a file short, as `echo >/dev/stderr` does. A process of its
// own, the scribe, copies the pipe to the log, so the job goes on whichever other process is stopped or
// killed. Whoever needs the whole log copies what is left itself. A lock keeps the two from mixing up the
// order.
class JobLog {
 public:
  // From where the file ends now.
  JobLog(sys::Fd file, const std::string& job_id);

  // For the job's stdout and stderr. Only the job may keep it open.
  sys::Fd take_entrance() { return std::move(pipe_.write); }
  // While the job has this open too, no write of its own can kill it.
  [[nodiscard]] int exit() const { return pipe_.read.get(); }
  // What another process needs for with_cause().
  [[nodiscard]] std::vector<int> descriptors() const { return {exit(), file(), lock_.get()}; }

  // Replaces a scribe that was killed, and wakes one that was stopped.
  void look_after_scribe();
  // Once the job has ended.
  void dismiss_scribe();
  // For a command that has failed, it adds what the log says of the cause.
  [[nodiscard]] store::Status with_cause(store::Status result) const;

 private:
  [[nodiscard]] int file() const { return file_.get(); }
  void start_scribe();
  // False once nobody can write any more.
  bool copy_what_is_there() const;

  sys::Fd file_;
  sys::Pipe pipe_ = sys::make_pipe();
  sys::Fd lock_ = sys::make_pipe().write;
  std::string title_;
  off_t start_ = 0;
  std::optional<pid_t> scribe_;
};

}  // namespace gpuden::batch
