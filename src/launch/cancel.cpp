#include "launch/cancel.hpp"

#include <unistd.h>

#include <csignal>
#include <map>

#include "ledger/find.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

bool holds_any(pid_t pid, const Strings& sockets) {
  const std::string folder = sys::process_folder(pid) + "/fd/";
  const auto fds = sys::list_directory(folder);
  return std::ranges::any_of(
      fds, [&](const std::string& fd) { return sys::contains(sockets, sys::read_link(folder + fd)); });
}

bool is_keeper(const sys::Process& process, const CancelTarget& target) {
  return process.name == ledger::keeper_title(target.id);
}

// A pid proves nothing. A process belongs to the job if it holds the job's record, or is below its keeper.
// From behind a fence no other process's descriptors can be seen, so there a keeper is known by its name and
// user.
std::map<pid_t, sys::Process> find_members(const CancelTarget& target, const Strings& sockets) {
  std::map<pid_t, sys::Process> members;
  for (const pid_t listed : sys::list_pids()) {
    const auto process = sys::find_process(listed);
    if (!process || process->zombie) continue;
    const bool is_users_keeper =
        is_keeper(*process, target) && sys::process_owner(process->pid) == target.user;
    if (!is_users_keeper && !holds_any(process->pid, sockets)) continue;
    members.emplace(process->pid, *process);
    if (!is_keeper(*process, target)) continue;
    for (auto& below : sys::descendants(process->pid)) members.emplace(below.pid, std::move(below));
  }
  const bool has_only_waiter =
      members.empty() && !sockets.empty() && target.waiter && sys::still_runs(*target.waiter);
  if (has_only_waiter) members.emplace(target.waiter->pid, *target.waiter);
  members.erase(getpid());
  return members;
}

// True if there was a process to send it to.
bool signal_members(const std::map<pid_t, sys::Process>& members, const CancelTarget& target, int signal) {
  // Before the job is signalled, so that the keeper knows why it has ended.
  for (const auto& [pid, process] : members) {
    if (is_keeper(process, target)) sys::send_signal(process, kCancelNotice);
  }
  bool has_sent = false;
  for (const auto& [pid, process] : members) {
    // A job's keeper is left to clean up after it.
    if (target.is_reservation || !is_keeper(process, target)) {
      sys::send_signal(process, signal);
      has_sent = true;
    }
    sys::send_signal(process, SIGCONT);
  }
  return has_sent;
}

// The ending of one job.
class Cancellation {
 public:
  explicit Cancellation(const CancelTarget& target) : target_(&target) {}

  // True once the job has gone. Throws if it will not.
  bool advance() {
    const auto sockets = ledger::sockets_of_job(target_->id);
    std::erase_if(members_, [](const auto& entry) { return !sys::still_runs(entry.second); });
    const bool is_overdue = sys::passed(start_ + target_->grace + config::kUsualGrace);
    if (sockets.empty() && (members_.empty() || is_overdue)) return true;
    const std::string failure = format("job {} has not ended", target_->id);
    if (is_overdue) throw sys::Error(failure, "a process is frozen, another user's, or stuck in the driver");

    auto found = find_members(*target_, sockets);
    if (found.empty() && members_.empty() && !asked_at_ && sys::passed(start_ + 1s))
      throw sys::Error(failure, "its processes cannot be seen from here; try outside any job or container");
    // SIGTERM goes out once. What the job starts after it is its clean-up, and has the rest of the grace.
    if (!asked_at_) {
      if (signal_members(found, *target_, SIGTERM)) asked_at_ = sys::Clock::now();
    } else if (sys::passed(*asked_at_ + target_->grace)) {
      signal_members(found, *target_, SIGKILL);
    }
    members_.merge(found);
    return false;
  }

 private:
  const CancelTarget* target_;
  sys::Time start_ = sys::Clock::now();
  sys::Deadline asked_at_;
  std::map<pid_t, sys::Process> members_;
};

}  // namespace

void cancel_jobs(const std::vector<CancelTarget>& targets) {
  std::vector<Cancellation> under_way;
  std::exception_ptr failure;
  // One that cannot be ended must not save the others.
  const auto is_settled = [&](Cancellation& each) {
    try {
      return each.advance();
    } catch (const sys::Error&) {
      failure = std::current_exception();
      return true;
    }
  };
  for (const CancelTarget& target : targets) {
    if (is_settled(under_way.emplace_back(target))) under_way.pop_back();
  }
  for (sys::Duration pause = 1ms; !under_way.empty(); pause = std::min<sys::Duration>(2 * pause, 200ms)) {
    sys::sleep_for(pause);
    std::erase_if(under_way, is_settled);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace gpuden::launch
