#pragma once

#include "ledger/record.hpp"
#include "ledger/socket.hpp"
#include "sys/process.hpp"

// Reading the ledger without joining the queue.
namespace gpuden::ledger {

struct Job {
  Record record;  // without an id for a holder that publishes none
  Owner owner;    // from the kernel, not from the record
};

enum class Jobs { running, all };

// Running jobs, then waiting ones in queue order, of every scope. Which of `gpus` are held in `scope`, and by
// whom, is asked of the leases themselves: a record that claims otherwise is corrected.
std::vector<Job> take_census(const std::string& scope, const std::vector<std::string>& gpus, Jobs which);

// The title of the process that keeps a job's lease, by which runs inside the job find it.
std::string keeper_title(std::string_view job_id);
std::optional<std::string> job_of_nearest_keeper(const std::vector<sys::Process>& ancestors);
std::optional<Record> find_running_job(std::string_view id);

// The sockets of its record, as /proc/PID/fd shows them.
std::vector<std::string> sockets_of_job(std::string_view id);

// From the process that the kernel names as a lease's owner: the keeper itself, or the job below it.
std::optional<pid_t> find_keeper(pid_t owner);

}  // namespace gpuden::ledger
