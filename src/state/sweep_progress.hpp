#pragma once

#include <map>

#include "state/submitted.hpp"

namespace gpuden::state {

// The commands of a detached sweep, and what its journals say of each.
class SweepProgress {
 public:
  // Throws if they are damaged.
  explicit SweepProgress(const SubmittedJob& sweep);

  // Returns the lines whose status has been written since. The sweep must have just been read again.
  std::vector<std::size_t> catch_up(const SubmittedJob& sweep);

  [[nodiscard]] const config::CommandList& commands() const { return commands_; }
  // Throws if there is none on that line.
  [[nodiscard]] config::ListedCommand find_command(std::size_t line) const;
  void check_has_line(std::size_t line) const { std::ignore = find_command(line); }
  // Nothing if it has never been tried.
  [[nodiscard]] std::optional<store::Status> written_of(std::size_t line) const;
  // A command without a result takes its state from the sweep.
  [[nodiscard]] store::Status status_of(std::size_t line) const;
  [[nodiscard]] ledger::SweepCounts count() const;

 private:
  std::string id_;
  config::CommandList commands_;
  store::State sweeps_state_ = store::State::waiting;
  std::map<std::size_t, store::Status> by_line_;
  std::map<int, off_t> offsets_;  // in the journal of each run
};

// Whether a sweep counts it among its failed commands.
bool has_failed(const store::Status& command);
void count_command(const store::Status& command, ledger::SweepCounts& counts);

}  // namespace gpuden::state
