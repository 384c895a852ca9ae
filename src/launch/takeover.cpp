#include "launch/takeover.hpp"

#include <array>

#include "launch/cancel.hpp"
#include "ledger/find.hpp"
#include "ledger/socket.hpp"
#include "ledger/visitors.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::launch {
namespace {

void stop_like_job(int signal) {
  kill(getpid(), signal);
  if (signal != SIGSTOP) sys::take_default_action(signal);
}

// Without the keeper's witness, only the terminal's keys are known to have reached the whole group.
bool is_from_keyboard(sys::Signal signal) { return signal.sender == 0 && signal.number != SIGHUP; }

// The keeper may have died before it could tell us, but the job's first process has signed the lease.
Supervisor::Command find_command(const Supervisor::Command& told, const ledger::Lease& lease) {
  if (told.pid || told.wait_status) return told;
  const auto signer = ledger::owner_of(lease.listeners().back()).pid;
  if (signer == getpid()) return {};
  return {.pid = signer};
}

void supervise(Supervisor& supervisor, ledger::Visitors& visitors) {
  visitors.on_control([&](const ledger::ControlMessage& message) { return supervisor.obey(message); });
  sys::SignalReader signals;
  while (supervisor.reap()) {
    const sys::Deadline next = supervisor.enforce();
    std::array fds{sys::readable(visitors.fd()), sys::readable(signals.fd()), sys::readable(supervisor.fd())};
    sys::wait_for(fds, next);
    while (const auto signal = signals.next()) {
      if (signal->number == kCancelNotice) {
        supervisor.note_signal(kCancelNotice);
      } else if (signal->number != SIGCHLD && signal->sender != getpid()) {
        supervisor.relay(signal->number, is_from_keyboard(*signal));
      }
    }
    if (fds[0].revents != 0) visitors.serve();
  }
}

}  // namespace

Outcome take_over_from_keeper(const Job& job, ledger::Lease& lease, hold::FdBackup& backup,
                              const TakeoverState& takeover) {
  std::vector<sys::Fd> descriptors = backup.take_out();
  const auto& folder = job.workspace.own_folder;
  const bool is_whole = descriptors.size() == takeover.lease_size + (folder ? 2 : 1);
  std::optional<workspace::TempFolder> temp;
  sys::Fd tether;
  if (is_whole) {
    if (folder) temp.emplace(*folder, std::move(descriptors.back()));
    tether = std::move(descriptors[takeover.lease_size]);
    sys::continue_on_event(tether.get());
    descriptors.resize(takeover.lease_size);
    lease.regain(std::move(descriptors));
    sys::set_process_title(ledger::keeper_title(job.id));
  }

  // While the GPUs are held, nothing may wait for a terminal that is on hold.
  std::vector<std::string> unsaid;
  const auto notify = [&](const std::string& text) {
    if (sys::is_writable(STDERR_FILENO)) return job.notify(text);
    unsaid.push_back(text);
  };
  notify(is_whole ? "the job's keeper was killed; this process keeps the lease now"
                  : "the job's keeper was killed; only the job's own descriptors keep the lease now");
  Supervisor supervisor(job, is_whole ? find_command(takeover.command, lease) : takeover.command,
                        {.on_stop = stop_like_job,
                         .on_continue = [] {},
                         .notify = notify,
                         .on_extension = [](sys::Duration) {}});
  if (takeover.extended_limit) supervisor.lengthen_to(*takeover.extended_limit);
  supervisor.spare_bystanders(takeover.bystanders);
  {
    auto visitors = is_whole ? ledger::Visitors(lease.listeners(), lease.doors()) : ledger::Visitors({});
    supervise(supervisor, visitors);
    lease.release();
  }

  const Outcome outcome = supervisor.conclude();
  if (const auto problem = job.record_end ? job.record_end(outcome) : std::nullopt)
    unsaid.push_back(*problem);
  if (job.tell_end) job.tell_end(outcome);
  if (const auto notice = temp ? temp->remove() : std::nullopt) unsaid.push_back(*notice);
  for (const auto& text : unsaid) job.notify(text);
  return outcome;
}

}  // namespace gpuden::launch
