#include "launch/keeper.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include "launch/cancel.hpp"
#include "launch/fence_watch.hpp"
#include "launch/group_signals.hpp"
#include "launch/memory_watch.hpp"
#include "launch/start.hpp"
#include "launch/supervisor.hpp"
#include "ledger/find.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"
#include "workspace/temp_folder.hpp"

namespace gpuden::launch {
namespace {

using hold::Holding;

// Leaving the caller's process group takes a fork, which a job that ends at once is spared.
constexpr sys::Duration kStayInGroup = 5ms;

// The keeper's exit wakes the whole back of the queue, which must not slow the next job's start.
constexpr std::size_t kManyVisits = 8;
constexpr sys::Duration kHeadStart = 10ms;

class Keeper {
 public:
  Keeper(const Job& job, ledger::Lease& lease, const Front& front)
      : job_(job), lease_(lease), front_(front) {}

  Outcome run() {
    const workspace::Workspace& workspace = job_.workspace;
    if (workspace.own_folder) temp_.emplace(*workspace.own_folder);
    if (workspace.opencl) workspace::write_opencl_folder(*workspace.opencl, workspace.opencl_folder());
    const MemoryWatch memory;
    if (job_.is_closed_in_by_guard) fence_watch_.begin({plan::Mechanism::guard}, job_.caller_environment);
    if (job_.plan.fence) fence_watch_.begin(job_.plan.fence->mechanisms, job_.caller_environment);
    Supervisor supervisor(job_, {.pid = start()},
                          {.on_stop = [this](int signal) { stop_front(signal); },
                           .on_continue = [this] { continue_front(); },
                           .notify = [this](const std::string& text) { notify(text); },
                           .on_extension = [this](sys::Duration limit) { tell_extension(limit); }});
    supervise(supervisor);
    if (!early_outcome_) return fence_watch_.explain(memory.explain(supervisor.conclude()), fence_);
    early_outcome_->footprint = supervisor.footprint();
    return *early_outcome_;
  }

  [[nodiscard]] bool has_job_at_large() const { return has_started_job_ && !has_released_; }

  // The history comes first, since the next jobs' order depends on it.
  void clean_up(const Outcome& outcome) {
    release();
    if (const auto problem = job_.record_end ? job_.record_end(outcome) : std::nullopt) notify(*problem);
    if (!early_outcome_ && job_.tell_end) job_.tell_end(outcome);
    if (has_many_watchers_) sys::sleep_for(kHeadStart);
    if (const auto notice = temp_ ? temp_->remove() : std::nullopt) notify(*notice);
  }

 private:
  void notify(const std::string& text) const {
    front_.channel.send({.kind = Message::Kind::notice, .text = text});
  }

  // It should come before the job's own output, but the job must not wait for a terminal that is on hold.
  void notify_before_start(const std::string& text) const {
    if (sys::is_writable(STDERR_FILENO)) return job_.notify(text);
    notify(text);
  }

  pid_t start() {
    // If we are stopped when the job ends, the job's closing of this pipe wakes us.
    sys::continue_on_event(tether_.read.get());
    std::vector<int> own = lease_.descriptors();
    std::vector<int> inherited = own;
    own.push_back(tether_.read.get());
    if (temp_) {
      own.push_back(temp_->fd());
      inherited.push_back(temp_->fd());
    }
    inherited.push_back(tether_.write.get());
    front_.backup.put(own);

    const auto [command, fence] =
        start_job(job_, lease_, inherited, [this](const std::string& text) { notify_before_start(text); });
    has_started_job_ = true;
    fence_ = job_.is_closed_in_by_guard ? plan::Mechanism::guard : fence;
    front_.channel.send({.kind = Message::Kind::started, .value = command});

    // The caller's pipes must reach their end when the job closes them.
    tether_.write.reset();
    own.insert(own.end(), {front_.channel.fd(), front_.backup.fd(), front_.lifeline});
    for (const int fd : fence_watch_.descriptors()) own.push_back(fd);
    sys::append(own, job_.kept_open);
    sys::close_all_except(own);
    return command;
  }

  void supervise(Supervisor& supervisor) {
    lease_.job_started();
    sys::SignalReader signals;
    // These may have come before the job existed, so the front's copies are to be passed on.
    while (const auto signal = signals.next()) supervisor.note_signal(signal->number);

    time_to_leave_ = sys::from_now(kStayInGroup);
    const hold::Duties duties{
        .watches = {[&](sys::Poll& poll) { return leave_group_in_time(poll, signals, supervisor); },
                    [&](sys::Poll& poll) { return supervisor.watch(poll); },
                    [&](sys::Poll& poll) { return attend_to_front(poll, supervisor); },
                    [&](sys::Poll& poll) { return fence_watch_.watch(poll); }},
        .on_signal = [&](sys::Signal signal) { return note_own_signal(signal, supervisor); },
        .on_control = std::bind_front(&Supervisor::obey, &supervisor),
        .on_nudge = [&] { supervisor.note_nudge(); },
        .release = [this] { release(); }};
    has_many_watchers_ = hold::hold(ledger::Visitors(lease_), duties) >= kManyVisits;

    while (const auto signal = signals.next()) note_own_signal(*signal, supervisor);
    // A signal to the group can end the last workers before the front has told of it.
    if (job_.wait_all) note_groups_signals(supervisor);
  }

  // It reads signals, SIGCHLD among them, so it must come before the supervisor's watch.
  Holding leave_group_in_time(sys::Poll& poll, sys::SignalReader& signals, Supervisor& supervisor) {
    if (sys::passed(time_to_leave_)) {
      time_to_leave_.reset();
      if (auto witness = group_.leave_group("group:" + job_.id))
        supervisor.spare_witness(std::move(*witness));
      while (const auto signal = signals.next()) {
        supervisor.note_signal(signal->number);
        group_.note(*signal);
      }
    }
    poll.until(time_to_leave_);
    return Holding::goes_on;
  }

  Holding attend_to_front(sys::Poll& poll, Supervisor& supervisor) {
    tell_status(supervisor);
    const bool may_finish_early = !early_outcome_ && group_.has_left();
    if (may_finish_early && supervisor.only_submitted_jobs_remain()) finish_early(supervisor);

    poll.on(group_.fd(), [&] { note_groups_signals(supervisor); });
    poll.on(front_.channel.fd(), [&] { relay_signal(supervisor); });
    return Holding::goes_on;
  }

  void relay_signal(Supervisor& supervisor) {
    const auto message = front_.channel.receive();
    if (!message) return;
    note_groups_signals(supervisor);
    const bool has_reached_group = group_.take({message->value, message->detail});
    supervisor.relay(message->value, has_reached_group);
  }

  Holding note_own_signal(sys::Signal signal, Supervisor& supervisor) {
    if (!group_.has_left()) group_.note(signal);
    if (!group_.has_left() || signal.number == kCancelNotice) supervisor.note_signal(signal.number);
    return Holding::goes_on;
  }

  void note_groups_signals(Supervisor& supervisor) {
    for (const sys::Signal signal : group_.ask_witness()) supervisor.note_signal(signal.number);
  }

  // While leftovers run, we may yet be killed, and only we know how the command ended.
  void tell_status(const Supervisor& supervisor) {
    const auto status = supervisor.wait_status();
    if (status && !std::exchange(has_told_status_, true))
      front_.channel.send({.kind = Message::Kind::command_ended, .value = *status});
  }

  // The front needs it if we are killed.
  void tell_extension(sys::Duration limit) const {
    front_.channel.send({.kind = Message::Kind::extended, .text = std::to_string(limit.count())});
  }

  // The caller gets its answer now. Jobs that were submitted inside this one go on within its lease and its
  // time limit, so they can never have more than it had.
  void finish_early(const Supervisor& supervisor) {
    const Outcome& outcome = early_outcome_.emplace(supervisor.conclude());
    notify("its lease lasts until the jobs that were submitted inside it have ended");
    if (job_.tell_end) job_.tell_end(outcome);
    Message last = Message::from_outcome(outcome);
    last.kind = Message::Kind::finished_but_stays;
    front_.channel.send_last(last);
  }

  void release() {
    if (!std::exchange(has_released_, true)) front_.backup.take_out();
    fence_watch_.end();
    lease_.release();
  }

  // The shell watches the front, so that must stop and continue with the job.
  void stop_front(int signal) {
    has_stopped_front_ = true;
    if (signal == SIGSTOP) return signal_front(SIGSTOP);
    front_.channel.send({.kind = Message::Kind::stopped, .value = signal});
  }

  void continue_front() {
    if (!std::exchange(has_stopped_front_, false)) return;
    front_.channel.send({.kind = Message::Kind::continued});
    signal_front(SIGCONT);
  }

  void signal_front(int signal) const {
    const auto front = sys::find_process(front_.pid);
    if (front && getppid() == front_.pid) sys::send_signal(*front, signal);
  }

  const Job& job_;
  ledger::Lease& lease_;
  const Front& front_;
  std::optional<workspace::TempFolder> temp_;
  sys::Pipe tether_ = sys::make_pipe();
  GroupSignals group_;
  sys::Deadline time_to_leave_;  // the caller's process group
  FenceWatch fence_watch_;
  std::optional<plan::Mechanism> fence_;
  std::optional<Outcome> early_outcome_;
  bool has_started_job_ = false;
  bool has_stopped_front_ = false;
  bool has_told_status_ = false;
  bool has_released_ = false;
  bool has_many_watchers_ = false;
};

// To clean up now would take the lease, the temp folder and the time limit from a job that still runs. The
// front takes over from a keeper that is gone.
[[noreturn]] void resign(const Front& front, const std::exception& error) {
  front.channel.send(
      {.kind = Message::Kind::notice, .text = format("the job's keeper gives up: {}", error.what())});
  _exit(1);
}

Message run_to_end(const Job& job, ledger::Lease& lease, const Front& front) {
  Keeper keeper(job, lease, front);
  Outcome outcome;
  Message last;
  try {
    outcome = keeper.run();
    last = Message::from_outcome(outcome);
  } catch (const std::exception& error) {
    if (keeper.has_job_at_large()) resign(front, error);
    last = Message::from_error(error);
    outcome = last.to_outcome();
  }
  keeper.clean_up(outcome);
  return last;
}

}  // namespace

void keep(const Job& job, ledger::Lease& lease, const Front& front) {
  try {
    lease.rearm_in_child();
    sys::set_process_title(ledger::keeper_title(job.id));
    sys::checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the job's orphans");
    front.channel.send_last(run_to_end(job, lease, front));
  } catch (const std::exception& error) {
    front.channel.send_last(Message::from_error(error));
  }
  _exit(0);
}

}  // namespace gpuden::launch
