#pragma once

#include "state/host_status.hpp"
#include "state/submitted.hpp"

// What `gpuden jobs` shows.
namespace gpuden::state {

// A job, a sweep, or a sweep's command.
struct JobRow {
  std::string id;
  std::optional<std::string> name;
  std::string command;
  std::string host;
  double submitted = 0;
  store::Status status;  // with the counts, for a sweep
  std::string log;
  std::string folder;
  std::optional<std::string> sweep;  // that it is a command of
  std::optional<JobStatus> waiter;   // if it is in the queue
};

struct JobList {
  std::vector<JobRow> rows;
  std::optional<HostStatus> host;  // if one of them waits in the queue
};

struct WantedRows {
  SubmittedJob job;
  bool opens_sweep = false;
  std::optional<std::size_t> line;  // only that command
};

// A job that it shows as lost in this boot is not restored after the next.
JobList list_jobs(const std::vector<WantedRows>& wanted);
// What has failed, timed out, been lost or been skipped. A sweep's commands stand for it.
void keep_failures(JobList& list);

}  // namespace gpuden::state
