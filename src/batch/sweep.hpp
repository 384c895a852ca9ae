#pragma once

#include <deque>
#include <list>

#include "batch/attempt.hpp"
#include "batch/sweep_plan.hpp"
#include "history/sweep_log.hpp"
#include "store/journal.hpp"

namespace gpuden::batch {

struct Tally {
  std::size_t total = 0;  // without those that are skipped
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t running = 0;
  sys::Deadline first_start;

  [[nodiscard]] ledger::SweepCounts counts() const {
    return {succeeded, failed, running, total - succeeded - failed - running};
  }
};

struct CommandResult {
  std::size_t line = 0;
  bool is_success = false;
  std::string text;  // as the sweep's results file has it
  std::string cause;
  std::string log;
};

struct SweepResult {
  Tally tally;
  std::vector<CommandResult> first_failures;
  std::optional<std::size_t> ended_by_line;  // under `set -e`
  std::optional<std::string> problem;        // of gpuden's own, after which it started no more
};

struct SweepWork {
  SweepPlan plan;
  config::CommandList commands;
  std::string name;  // the commands' $0
  int retries = 0;
  Tally tally;  // to start from
};

struct SweepHooks {
  std::function<void(const Tally&, const CommandResult&)> on_result;
  // If there is one, it is called at each change, and at least once a second.
  std::function<void(const Tally&)> on_progress;

  // The rest is for a detached sweep.
  store::Journal* progress = nullptr;
  // Called at each change, once a command has reached the queue.
  std::function<void(const Tally&)> on_arrival;
  // Those of the failed commands that are to run again, which it has noted as waiting.
  std::function<std::vector<config::ListedCommand>(std::size_t line)> take_back;
};

// Runs commands, each as `run` would in a process of its own. Only one is in the queue at a time, so other
// users' jobs get in between. If something cannot be written, it starts no more, and lets those that run
// finish.
class Sweep {
 public:
  Sweep(SweepWork work, history::SweepLog& log, Runner& runner, SweepHooks hooks);

  SweepResult run();

 private:
  struct Task {
    config::ListedCommand command;
    int tries = 0;
  };
  struct Started {
    Task task;
    Attempt attempt;
    bool has_lease = false;
    bool is_withdrawn = false;  // from the queue
  };

  [[nodiscard]] bool needs_lease(const config::ListedCommand& command) const;
  [[nodiscard]] bool may_start(const config::ListedCommand& command) const;
  [[nodiscard]] bool is_stopping() const;
  [[nodiscard]] run::JobSpec spec_for(const config::ListedCommand& command) const;
  void start(Task task);
  void start_next();
  void follow(Started& each);
  void note_end(const Started& ended);
  void note_refusal(const store::Status& result);
  void note_progress(const Task& task, store::Status status);
  void withdraw_waiting_command();
  void take_back_failures();
  void pass_on(sys::Signal signal);
  void show();
  // An error becomes the sweep's problem.
  void guarded(const std::function<void()>& step);

  SweepWork work_;
  history::SweepLog& log_;
  Runner& runner_;
  SweepHooks hooks_;

  SweepResult result_;
  std::size_t position_ = 0;  // in the list
  std::deque<Task> next_;
  std::list<Started> started_;
  bool has_arrived_ = false;
  int refusals_in_a_row_ = 0;
};

}  // namespace gpuden::batch
