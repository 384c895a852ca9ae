#include "launch/takeover.hpp"

#include "launch/cancel.hpp"
#include "ledger/find.hpp"
#include "ledger/socket.hpp"
#include "ledger/visitors.hpp"
#include "sys/text.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::launch {
namespace {

void stop_like_job(int signal) {
  kill(getpid(), signal);
  if (signal != SIGSTOP) sys::take_default_action(signal);
}

// The keeper may have died before it could tell us, but the job's first process has signed the lease.
Supervisor::Command find_command(const Supervisor::Command& told, const ledger::Lease& lease) {
  if (told.pid || told.wait_status) return told;
  const auto signer = ledger::owner_of(lease.listeners().back()).pid;
  if (signer == getpid()) return {};
  return {.pid = signer};
}

// Without the keeper's witness, only the terminal's keys are known to have reached the whole group.
hold::Holding pass_on(sys::Signal signal, Supervisor& supervisor) {
  if (signal.number == kCancelNotice) {
    supervisor.note_signal(kCancelNotice);
  } else if (signal.number != SIGCHLD && signal.sender != getpid()) {
    supervisor.relay(signal.number, signal.is_from_keyboard());
  }
  return hold::Holding::goes_on;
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
  Strings unsaid;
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
  hold::hold(is_whole ? ledger::Visitors(lease) : ledger::Visitors(std::vector<int>{}),
             {.watches = {std::bind_front(&Supervisor::watch, &supervisor)},
              .on_signal = [&](sys::Signal signal) { return pass_on(signal, supervisor); },
              .on_control = std::bind_front(&Supervisor::obey, &supervisor),
              .on_nudge = [&] { supervisor.note_nudge(); },
              .release = [&] { lease.release(); }});

  const Outcome outcome = supervisor.conclude();
  if (const auto problem = job.record_end ? job.record_end(outcome) : std::nullopt)
    unsaid.push_back(*problem);
  if (job.tell_end) job.tell_end(outcome);
  if (const auto notice = temp ? temp->remove() : std::nullopt) unsaid.push_back(*notice);
  for (const auto& text : unsaid) job.notify(text);
  return outcome;
}

}  // namespace gpuden::launch
