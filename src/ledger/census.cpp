#include "ledger/census.hpp"

#include <set>

#include "ledger/board.hpp"
#include "ledger/lease.hpp"
#include "ledger/names.hpp"
#include "ledger/seats.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

constexpr std::string_view kKeeperPrefix = "lease:";

bool has_seat(const std::string& scope, const std::string& key, const Owner& owner) {
  // A record's key can be of any length.
  if (seat_name(scope, key, kSeats).size() > kLongestName) return false;
  const auto seats = taken_seats(scope, key);
  return std::any_of(seats.begin(), seats.end(),
                     [&](const Seat& seat) { return seat.holder.owner().uid == owner.uid; });
}

void settle_holder(std::vector<Job>& jobs, const std::string& scope, const std::string& gpu) {
  const Contact lease = contact(gpu_name(scope, gpu));
  const Owner holder = lease.owner();
  bool explained = false;
  std::set<std::string> keys_taken;
  for (auto& [record, owner] : jobs) {
    if (!record.running || !sys::contains(record.gpus, gpu)) continue;
    if (is_grant_scope(record.gpu_scope) && record.gpu_scope != scope && owner.uid == holder.uid)
      explained = true;
    if (record.gpu_scope != scope) continue;
    const std::string key = key_of(record, gpu);
    const bool plausible = lease.held && (record.share ? has_seat(scope, key, owner)
                                                       : !lease.connection || owner.uid == holder.uid);
    // Sharers, and a reservation with a job in it, are not each other's rivals.
    if (!plausible || (!record.share && !keys_taken.insert(key).second)) std::erase(record.gpus, gpu);
    explained = explained || plausible;
  }
  if (lease.held && !explained)
    jobs.push_back({{.running = true, .gpu_scope = scope, .gpus = {gpu}}, holder});
}

}  // namespace

std::vector<Job> take_census(const std::string& scope, const std::vector<std::string>& gpus, Jobs which) {
  std::vector<Job> jobs;
  for_each_posted([&](Posted posted) {
    if (which == Jobs::running && !posted.record.running) return;
    // Records come ordered by id, with "running" first. A job that is just starting has both.
    if (!jobs.empty() && jobs.back().record.id == posted.record.id) return;
    const Contact poster = contact(posted.name);
    if (poster.held) jobs.push_back({std::move(posted.record), poster.owner()});
  });
  for (const auto& gpu : gpus) settle_holder(jobs, scope, gpu);
  std::sort(jobs.begin(), jobs.end(), [](const Job& left, const Job& right) {
    return left.record.running != right.record.running ? left.record.running
                                                       : comes_before(left.record, right.record);
  });
  return jobs;
}

std::string keeper_title(std::string_view job_id) { return std::string(kKeeperPrefix) + std::string(job_id); }

std::optional<std::string> job_of_nearest_keeper(const std::vector<sys::Process>& ancestors) {
  for (const auto& process : ancestors) {
    if (process.name.starts_with(kKeeperPrefix)) return process.name.substr(kKeeperPrefix.size());
  }
  return std::nullopt;
}

std::optional<Record> find_running_job(std::string_view id) {
  std::optional<Record> outer;
  // A listing can skip a name, and to miss the outer job would be to escape it.
  for (int reading = 0; reading < 3 && !outer && is_job_id(id); ++reading) {
    for_each_posted([&](Posted posted) {
      if (!posted.record.running || posted.record.id != id) return;
      if (contact(posted.name).held) outer = std::move(posted.record);
    });
  }
  return outer;
}

std::vector<std::string> sockets_of_job(std::string_view id) {
  std::vector<std::string> sockets;
  // A listing can skip a name.
  for (int reading = 0; reading < 2 && sockets.empty(); ++reading)
    sockets = find_sockets(format("job/{}/", id));
  return sockets;
}

std::optional<pid_t> find_keeper(pid_t owner) {
  auto process = sys::find_process(owner);
  if (process && !process->name.starts_with(kKeeperPrefix)) process = sys::find_process(process->parent);
  return process && process->name.starts_with(kKeeperPrefix) ? std::optional(process->pid) : std::nullopt;
}

}  // namespace gpuden::ledger
