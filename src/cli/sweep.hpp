#pragma once

#include <deque>

#include "cli/progress.hpp"
#include "cli/run.hpp"
#include "history/sweep_log.hpp"
#include "sys/signals.hpp"

namespace gpuden::cli {

// Runs commands, each as `run` would in a process of its own. Only one is in the queue at a time, so other
// users' jobs get in between.
class Sweep {
 public:
  Sweep(const RunOptions& options, history::SweepLog& log, const launch::CallerState& caller,
        std::size_t most_at_once);

  // The signal that cut it short, if one did.
  std::optional<int> run(std::deque<config::ListedCommand> commands);

  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] const std::vector<std::string>& failures() const { return failures_; }

 private:
  void start(config::ListedCommand command);
  [[noreturn]] void become_run(const config::ListedCommand& command, const sys::Fd& log,
                               sys::Fd in_queue) const;
  void reap();
  void interrupt(sys::Signal signal);

  const RunOptions& options_;
  history::SweepLog& log_;
  const launch::CallerState& caller_;
  std::size_t most_at_once_;
  ProgressBar bar_;
  Tally tally_;
  std::map<pid_t, config::ListedCommand> started_;
  pid_t newest_ = 0;
  sys::Fd in_queue_;  // it ends when the newest command has its lease
  std::vector<std::string> failures_;
  std::optional<int> interruption_;
};

}  // namespace gpuden::cli
