#pragma once

#include "ledger/record.hpp"
#include "ledger/socket.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

// Finding one job, and the processes that keep it.
namespace gpuden::ledger {

// The title of the process that keeps a job's lease, by which runs inside the job find it.
std::string keeper_title(std::string_view job_id);
std::optional<std::string> job_of_nearest_keeper(const std::vector<sys::Process>& ancestors);
// The same for a runner, by which a keeper tells a job that was submitted inside its own from a leftover.
std::string runner_title(std::string_view job_id);
bool is_runner(const sys::Process& process);
bool is_keeper(const std::optional<sys::Process>& process);
// From the process that the kernel names as a lease's owner: the keeper itself, or the job below it.
std::optional<pid_t> find_keeper(pid_t owner);

std::optional<RunningJob> find_running_job(std::string_view id);
// For a job in another network namespace. All that shows of it is which of these GPUs it has.
std::optional<RunningJob> find_job_in_other_container(const std::string& id, const Strings& gpus);
// The innermost job whose record this process has inherited.
std::optional<std::string> job_of_inherited_lease();
// The connection becomes readable when that job has ended.
Contact contact_running_job(std::string_view id);
// The sockets of its record, as /proc/PID/fd shows them.
Strings sockets_of_job(std::string_view id);

}  // namespace gpuden::ledger
