#pragma once

#include "jobs/sweep_plan.hpp"
#include "launch/caller_state.hpp"
#include "sys/signals.hpp"

namespace gpuden::jobs {

struct Tally {
  std::size_t total = 0;  // without those that are skipped
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t running = 0;
  sys::Deadline first_start;
};

struct CommandResult {
  std::size_t line = 0;
  bool is_success = false;
  std::string text;  // as the sweep's results file has it
  std::string log;
  bool ends_sweep = false;  // under `set -e`
};

struct SweepResult {
  Tally tally;
  std::vector<CommandResult> failures;
  std::optional<int> interruption;  // the signal that cut it short
};

struct SweepSource {
  const config::CommandList& list;
  std::string name;  // the commands' $0
};

struct SweepHooks {
  // Called in a process of the command's own, whose output goes to the log. It must not return.
  std::function<void(const JobSpec& spec, const std::function<void()>& on_lease)> run_one;
  std::function<void(const Tally&, const CommandResult&)> on_result;
  // If there is one, it is called at each change, and at least once a second.
  std::function<void(const Tally&)> on_progress;
};

// Runs commands, each as `run` would in a process of its own. Only one is in the queue at a time, so other
// users' jobs get in between.
class Sweep {
 public:
  Sweep(SweepPlan plan, SweepSource source, history::SweepLog& log, const launch::CallerState& caller,
        SweepHooks hooks);

  SweepResult run(std::deque<config::ListedCommand> commands);

 private:
  [[nodiscard]] bool needs_lease(const config::ListedCommand& command) const;
  [[nodiscard]] bool may_start(const config::ListedCommand& command) const;
  [[nodiscard]] JobSpec spec_for(const config::ListedCommand& command) const;
  void start(config::ListedCommand command);
  void reap();
  void note_end(const config::ListedCommand& command, int wait_status);
  void give_up();
  void interrupt(sys::Signal signal);

  SweepPlan plan_;
  SweepSource source_;
  history::SweepLog& log_;
  const launch::CallerState& caller_;
  SweepHooks hooks_;
  SweepResult result_;
  std::map<pid_t, config::ListedCommand> started_;
  pid_t newest_ = 0;
  sys::Fd in_queue_;                // it ends when the newest command has its lease
  bool has_given_up_ = false;       // under `set -e`
  std::optional<pid_t> withdrawn_;  // it was in the queue then
};

}  // namespace gpuden::jobs
