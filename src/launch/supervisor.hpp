#pragma once

#include "hold/loop.hpp"
#include "hold/time_limit.hpp"
#include "launch/ending.hpp"
#include "launch/job.hpp"
#include "ledger/record.hpp"

namespace gpuden::launch {

// Sees a started job to its end. The calling process must adopt orphans, so that the job's processes are all
// of its descendants but the spared ones.
class Supervisor {
 public:
  struct Hooks {
    std::function<void(int signal)> on_stop;
    std::function<void()> on_continue;
    std::function<void(const std::string&)> notify;
    std::function<void(sys::Duration time_limit)> on_extension;
  };
  // What is known of the job's first process. Without either, its processes are only waited for.
  struct Command {
    std::optional<pid_t> pid;  // while it runs
    std::optional<int> wait_status;
  };

  Supervisor(const Job& job, Command command, Hooks hooks);

  // These and their descendants are no part of the job.
  void spare_witness(sys::Process witness) { spared_.push_back(std::move(witness)); }
  void spare_bystanders(const std::vector<sys::Process>& bystanders);

  // Reaps, and sends the signals that are due. It is over once no process of the job is left.
  hold::Holding watch(sys::Poll& poll);
  // Whether the job is over, but for jobs that were submitted inside it.
  [[nodiscard]] bool only_submitted_jobs_remain() const;

  ledger::Reply obey(const ledger::ControlMessage& message);
  void note_nudge() { way_.look_soon(); }
  // For a limit that an earlier supervisor has extended.
  void lengthen_to(sys::Duration time_limit);

  // For a signal that was meant for the job. `has_reached_group` if its process group has had it already.
  void relay(int signal, bool has_reached_group);
  // For one that has reached some of the job's processes without us.
  void note_signal(int signal);

  [[nodiscard]] std::optional<int> wait_status() const { return command_.wait_status; }
  [[nodiscard]] policy::Footprint footprint() const { return load_.footprint(); }
  // Tells what it had to end. Throws if the command's status is unknown.
  [[nodiscard]] Outcome conclude() const;

 private:
  [[nodiscard]] std::vector<sys::Process> members() const;
  [[nodiscard]] bool has_timed_out() const { return limit_ && limit_->has_begun(); }
  [[nodiscard]] sys::Duration grace() const { return job_.terms.grace_or_usual(); }
  [[nodiscard]] std::string describe(End end) const;
  bool reap();
  sys::Deadline enforce();
  void end_early(End end, std::string circumstance);
  void watch_load();
  void watch_queue();
  void await_leftovers(sys::Time until);
  [[nodiscard]] End end() const;
  void note_change(int wait_status);
  void advance(Ending& ending, const std::vector<sys::Process>& processes) const;

  const Job& job_;
  Command command_;
  Hooks hooks_;
  pid_t group_ = getpgrp();  // the caller's, in which the job starts
  std::vector<sys::Process> spared_;
  hold::TimeLimit time_limit_;
  hold::LoadWatch load_;
  hold::WayWatch way_;
  std::optional<Ending> limit_;  // at the time limit, or at an early end
  std::optional<Ending> leftovers_;
  std::optional<int> cut_short_by_;  // a signal, while --wait-all waited
  bool has_bystanders_ = false;      // which wait() sees, unlike the witness
  bool has_outlived_command_ = false;
  bool is_cancelled_ = false;
  bool is_terminated_ = false;
  std::optional<End> early_end_;
  std::string early_circumstance_;
  std::string canceller_;
  sys::Deadline end_of_cancellers_grace_;
};

}  // namespace gpuden::launch
