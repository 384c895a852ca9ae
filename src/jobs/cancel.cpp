#include "jobs/cancel.hpp"

#include "ledger/contents.hpp"
#include "ledger/reservation.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::jobs {
namespace {

using launch::CancelTarget;

// Where the kernel names no owner, the job's own word is enough: the kernel still refuses signals to others.
uid_t check_owner(const ledger::JobInfo& info, const ledger::Owner& owner) {
  const uid_t user = owner.uid.value_or(info.user.value_or(geteuid()));
  if (user != geteuid() && geteuid() != 0)
    throw sys::Error(format("job {} is {}'s", info.id, sys::user_name(user)),
                     "only its owner or root can end it");
  return user;
}

// A waiter's record lives only in the waiter, so if it still names that pid afterwards, the process is the
// one.
std::optional<sys::Process> find_process_of(const ledger::Waiter& waiter) {
  auto process = sys::find_process(waiter.owner.pid.value_or(0));
  if (!process || sys::process_owner(process->pid) != waiter.owner.uid) return std::nullopt;
  const ledger::Contact again = ledger::contact(waiter.address);
  if (!again.connection || again.owner().pid != process->pid) return std::nullopt;
  return process;
}

struct Found {
  CancelTarget target;
  bool is_waiting = false;
};

Found find_own_job(const ledger::Contents& contents, const std::string& typed) {
  const std::string id = sys::lower(sys::trim(typed));
  const char* help = "`gpuden status` lists the ids";
  if (!grant::is_job_id(id))
    throw sys::Error(format("'{}' is not a job's id", typed), help, sys::Error::Kind::usage);
  for (const auto& [job, owner] : contents.holders) {
    if (job.info.id == id) return {{id, check_owner(job.info, owner), job.info.is_reservation}};
  }
  for (const ledger::Waiter& waiter : contents.waiters) {
    const ledger::JobInfo& info = waiter.job.info;
    if (info.id == id)
      return {{id, check_owner(info, waiter.owner), info.is_reservation, find_process_of(waiter)}, true};
  }
  throw sys::Error(format("there is no job {}; it may have ended", id), help);
}

}  // namespace

std::vector<CancelTarget> find_own_jobs(const std::vector<std::string>& ids) {
  const ledger::Contents contents = ledger::read_ledger({}).contents;
  std::vector<CancelTarget> waiting;
  std::vector<CancelTarget> running;
  for (const auto& id : ids) {
    Found found = find_own_job(contents, id);
    (found.is_waiting ? waiting : running).push_back(std::move(found.target));
  }
  // Waiting ones first, or they would start on what the others give back.
  waiting.insert(waiting.end(), running.begin(), running.end());
  return waiting;
}

std::vector<CancelTarget> find_own_reservations(const std::vector<std::string>& ids) {
  std::vector<CancelTarget> targets = find_own_jobs(ids);
  for (const auto& target : targets) {
    if (!target.is_reservation)
      throw sys::Error(format("{} is a job, not a reservation", target.id), "`gpuden cancel` ends a job");
  }
  if (!ids.empty()) return targets;
  for (const auto& reservation : ledger::own_reservations())
    targets.push_back({.id = reservation.info.id, .user = geteuid(), .is_reservation = true});
  return targets;
}

}  // namespace gpuden::jobs
