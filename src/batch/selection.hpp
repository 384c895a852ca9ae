#pragma once

#include <set>

#include "run/events.hpp"
#include "state/sweep_progress.hpp"

namespace gpuden::batch {

// Which of a sweep's commands are to run, by what the journals say of them.
struct Selection {
  enum class Kind {
    all,
    unfinished,  // all that have not succeeded, for --resume
    failed,      // those of them that have ended, and were not cancelled by themselves
    lines,
  };
  Kind kind = Kind::all;
  std::set<std::size_t> lines;

  [[nodiscard]] bool includes(const store::Status& command, store::State sweep) const;
};

// For a rerun. A sweep that is under way takes back only commands that it has tried in vain.
config::CommandList select(const Selection& selection, const state::SweepProgress& progress,
                           store::State sweep);

// For --resume. It goes by the results in `logs`, and by the detached sweeps of `file` in this working
// folder. Throws if one of those has not ended.
config::CommandList select_unfinished(const config::CommandList& list, const std::string& logs,
                                      const std::optional<std::string>& file, const run::Listener& listener);

}  // namespace gpuden::batch
