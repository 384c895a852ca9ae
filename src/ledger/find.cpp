#include "ledger/find.hpp"

#include "ledger/listing.hpp"
#include "sys/format.hpp"

namespace gpuden::ledger {
namespace {

constexpr std::string_view kKeeperPrefix = "lease:";

bool is_keeper(const std::optional<sys::Process>& process) {
  return process && process->name.starts_with(kKeeperPrefix);
}

}  // namespace

std::string keeper_title(std::string_view job_id) { return format("{}{}", kKeeperPrefix, job_id); }

std::optional<std::string> job_of_nearest_keeper(const std::vector<sys::Process>& ancestors) {
  for (const auto& process : ancestors) {
    if (is_keeper(process)) return process.name.substr(kKeeperPrefix.size());
  }
  return std::nullopt;
}

std::optional<pid_t> find_keeper(pid_t owner) {
  const auto process = sys::find_process(owner);
  if (!process) return std::nullopt;
  if (is_keeper(process)) return owner;
  if (is_keeper(sys::find_process(process->parent))) return process->parent;
  return std::nullopt;
}

std::optional<RunningJob> find_running_job(std::string_view id) {
  if (!grant::is_job_id(id)) return std::nullopt;
  // A listing can skip a name, and to miss the outer job would be to escape it.
  for (int reading = 0; reading < 3; ++reading) {
    for (auto& [job, address] : list_ledger().running) {
      if (job.info.id == id && contact(address).held) return std::move(job);
    }
  }
  return std::nullopt;
}

std::vector<std::string> sockets_of_job(std::string_view id) {
  std::vector<std::string> sockets;
  // A listing can skip a name.
  for (int reading = 0; reading < 2 && sockets.empty(); ++reading)
    sockets = find_sockets(format("job/{}/", id));
  return sockets;
}

}  // namespace gpuden::ledger
