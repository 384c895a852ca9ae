#pragma once

#include <deque>
#include <list>

#include "batch/attempt.hpp"
#include "batch/recorder.hpp"
#include "batch/step.hpp"
#include "batch/sweep_plan.hpp"

namespace gpuden::batch {

struct Tally {
  std::size_t total = 0;  // without those that are skipped
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t running = 0;
  bool has_queued = false;
  sys::Deadline first_start;

  [[nodiscard]] ledger::SweepCounts counts() const {
    return {succeeded, failed, running, total - succeeded - failed - running};
  }
};

struct CommandResult {
  store::Status status;
  std::string text;  // "ok", "exit 1" or "signal 9"
  std::string log;
};

struct RunnerResult {
  Tally tally;
  std::vector<CommandResult> first_failures;
  std::optional<std::size_t> ended_by_line;  // by `exit`, or under `set -e`
  std::optional<std::string> problem;        // of gpuden's own, after which it started no more

  [[nodiscard]] bool is_success() const {
    const bool is_complete = tally.succeeded == tally.total;
    return is_complete || (ended_by_line && tally.failed == 0 && !problem);
  }
};

constexpr int kMostRestarts = 100;

// How far a command has come in this run.
struct Progress {
  int tries = 0;  // that have ended
  int restarts = 0;
};

// A submitted job is a sweep of one. Its command has line 0, and is the one in the plan's spec.
struct Work {
  SweepPlan plan;
  config::CommandList commands;
  std::string name;  // the commands' $0
  store::Extras extras;
  Tally tally;  // to start from
  std::string folder;
  std::string input = "/dev/null";
  std::function<void()> check_copies;
  // After a reboot:
  sys::Deadline ticket;                     // of the first command
  std::map<std::size_t, Progress> earlier;  // by line
};

struct RunnerHooks {
  ChildHooks child;
  std::function<void(const Tally&, const CommandResult&)> on_result;
  std::function<void(const Tally&)> on_change;
  bool ticks = false;  // then that is also called once a second
  // Those of the failed commands that are to run again, which it has noted as waiting.
  std::function<config::CommandList(std::size_t line)> take_back;
};

// Runs commands, each as `run` would in a process of its own. Only one is in the queue at a time, so other
// users' jobs get in between. If something cannot be written, it starts no more, and lets those that run
// finish. The result of line 0 is the job's, and is left for `on_result` to store.
class Runner {
 public:
  Runner(Work work, Inbox& inbox, Recorder& recorder, RunnerHooks hooks);

  RunnerResult run();

 private:
  struct Task {
    config::ListedCommand command;
    Progress progress;
    sys::Deadline ticket;  // to keep
    int kills = 0;         // while it waited
    int times_given_way = 0;
    store::Usage usage;
    std::string cause;  // of its waiting again
  };
  struct Try {
    Task task;
    Attempt attempt;
    sys::Time arrival;
    bool is_held = false;
    bool is_to_rejoin = false;
    bool has_lease = false;
    sys::Deadline end_of_pause;
  };

  [[nodiscard]] bool needs_lease(const config::ListedCommand& command) const;
  [[nodiscard]] bool may_start(const config::ListedCommand& command) const;
  [[nodiscard]] bool is_stopping() const;
  [[nodiscard]] run::JobSpec spec_for(const config::ListedCommand& command) const;
  void note(const Task& task, store::Status status);
  void start(Task task);
  void start_next();
  void follow(Try& each);
  [[nodiscard]] TryEnd judge(const Try& ended, const store::Status& result) const;
  void end(Try& ended);
  void requeue(Task task, const store::Status& result, const std::string& why, const std::string& cause);
  void finish(const Try& ended, const store::Status& result);
  void count_refusal(const store::Status& result);
  void take_back_failures();
  void apply_hold();
  void show();
  void wait();
  // An error becomes the runner's problem.
  void guarded(const std::function<void()>& step);

  Work work_;
  Inbox& inbox_;
  Recorder& recorder_;
  RunnerHooks hooks_;
  RunnerResult result_;
  std::size_t position_ = 0;  // in the list
  std::deque<Task> next_;
  std::list<Try> tries_;
  int refusals_in_a_row_ = 0;
  std::optional<std::size_t> failed_since_wait_;  // a line in the background
};

}  // namespace gpuden::batch
