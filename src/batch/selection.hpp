#pragma once

#include <set>

#include "run/events.hpp"
#include "state/sweep_progress.hpp"
#include "store/results.hpp"

namespace gpuden::batch {

// Which of a sweep's commands are to run, by what the journals say of them.
struct Selection {
  enum class Kind {
    all,
    failed,  // those that have ended without success, unless they were cancelled singly or have succeeded
             // since
    lost,
    lines,
    restored,  // after a reboot: those that had not started, and resumable ones
  };
  Kind kind = Kind::all;
  std::set<std::size_t> lines;
  // Later results of other sweeps do not count, so that the runner takes what its user was told.
  double as_of = sys::seconds_since_1970();
};

// Applies a selection to a sweep's commands, which it must be shown in their order.
//
// It also takes what was skipped because of a command that it takes. It takes nothing that bash would have
// started only after a command that stays undone.
class Selector {
 public:
  Selector(Selection selection, const state::SubmittedJob& sweep);

  bool takes(const config::ListedCommand& command, const store::Status& status);
  // The line that the commands from here on would need first.
  [[nodiscard]] std::optional<std::size_t> barred_by() const { return barred_by_; }
  // Whether another sweep has run it successfully since.
  [[nodiscard]] bool is_done_since(const config::ListedCommand& command, const store::Status& status) const;

 private:
  [[nodiscard]] bool wants(const config::ListedCommand& command, const store::Status& status) const;
  void note_left(const config::ListedCommand& command, const store::Status& status);

  Selection selection_;
  store::State sweeps_state_;
  bool is_resumable_;
  store::PastResults others_;
  bool has_taken_any_ = false;
  std::optional<std::size_t> barred_by_;
  // Of the lines in the background since the last `wait`:
  std::optional<std::size_t> lost_;
  std::optional<std::size_t> failed_;
};

config::CommandList select(const Selection& selection, const state::SubmittedJob& sweep,
                           const state::SweepProgress& progress);

// Where a sweep of that source keeps its logs in the foreground.
std::string usual_logs(const std::optional<std::string>& file);

// For --resume. It goes by the results in `logs`, and by the detached sweeps in this working folder that have
// the same file or some of the same commands. Throws if one of those has not ended.
config::CommandList select_unfinished(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener);

}  // namespace gpuden::batch
