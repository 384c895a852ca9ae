#include "state/sharers.hpp"

namespace gpuden::state {

std::vector<policy::Sharer> list_sharers(const HostStatus& host, GpuIndex gpu) {
  std::vector<policy::Sharer> sharers;
  for (const JobPosition holder : host.at(gpu).holders) {
    const JobStatus& job = host.jobs[holder];
    if (job.share_bytes) sharers.push_back({*job.share_bytes, job.memory_used_bytes});
  }
  return sharers;
}

config::Bytes count_taken(const HostStatus& host, GpuIndex gpu) {
  config::Bytes used = 0;
  for (const ProcessStatus& process : host.at(gpu).known_processes())
    used += process.memory_bytes.value_or(0);
  return policy::count_taken(list_sharers(host, gpu), used);
}

}  // namespace gpuden::state
