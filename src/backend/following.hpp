#pragma once

#include "backend/naming.hpp"

// Waiting for submitted jobs, and reading their logs.
namespace gpuden::backend {

// Returns its result. Nothing if the deadline passes first.
std::optional<store::Status> await_end(const JobName& name, sys::Deadline deadline);
// For `wait --all`: this host's unfinished jobs, and failures that no `wait` has told of.
std::vector<JobName> find_jobs_to_await();

// As a shell would have it. It is 0 only for a success.
int exit_code_of(const store::Status& result);

struct LogReader {
  // Called before the text of a sweep's command, or of the sweep itself, unless the last text was that one's
  // too.
  std::function<void(const std::string& label)> on_heading;
  std::function<void(std::string_view)> on_text;
  bool follows = false;                   // until the job has ended
  std::optional<std::size_t> last_lines;  // of each log
};

// A sweep's are those of its commands, and then its own.
void read_logs(const JobName& name, const LogReader& reader);

}  // namespace gpuden::backend
