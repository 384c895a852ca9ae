#include "ledger/find.hpp"

#include <fcntl.h>

#include "ledger/listing.hpp"
#include "ledger/locks.hpp"
#include "ledger/names.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

constexpr std::string_view kKeeperPrefix = "lease:";

constexpr std::string_view kRunnerPrefix = "submit:";

std::optional<ListedRunningJob> find_listed(std::string_view id) {
  if (!grant::is_job_id(id)) return std::nullopt;
  // A listing can skip a name, and to miss the outer job would be to escape it.
  for (int reading = 0; reading < 3; ++reading) {
    for (auto& listed : list_ledger().running) {
      if (listed.job.info.id == id && contact(listed.address).held) return std::move(listed);
    }
  }
  return std::nullopt;
}

}  // namespace

std::string keeper_title(std::string_view job_id) { return format("{}{}", kKeeperPrefix, job_id); }

std::string runner_title(std::string_view job_id) { return format("{}{}", kRunnerPrefix, job_id); }

bool is_runner(const sys::Process& process) { return process.name.starts_with(kRunnerPrefix); }

bool is_keeper(const std::optional<sys::Process>& process) {
  return process && process->name.starts_with(kKeeperPrefix);
}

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
  auto listed = find_listed(id);
  if (!listed) return std::nullopt;
  return std::move(listed->job);
}

std::optional<RunningJob> find_job_in_other_container(const std::string& id, const Strings& gpus) {
  if (!grant::is_job_id(id)) return std::nullopt;
  const Locks locks(gpus);
  RunningJob job{.info = {.id = id}, .gpus = gpus};
  std::erase_if(job.gpus,
                [&](const std::string& gpu) { return !locks.is_posted_elsewhere(held_name(id, gpu)); });
  if (job.gpus.empty()) return std::nullopt;
  return job;
}

std::optional<std::string> job_of_inherited_lease() {
  std::optional<std::string> innermost;
  for (int fd = kFirstLeaseDescriptor; fcntl(fd, F_GETFD) >= 0; ++fd) {
    const std::string name = name_of(fd);
    const auto fields = sys::split(name, '/');
    if (fields.size() > 2 && fields[0] == "job" && fields[2] == "r") innermost = fields[1];
  }
  return innermost;
}

Contact contact_running_job(std::string_view id) {
  const auto listed = find_listed(id);
  return listed ? contact(listed->address) : Contact{};
}

Strings sockets_of_job(std::string_view id) {
  Strings sockets;
  // A listing can skip a name.
  for (int reading = 0; reading < 2 && sockets.empty(); ++reading)
    sockets = find_sockets(format("job/{}/", id));
  return sockets;
}

}  // namespace gpuden::ledger
