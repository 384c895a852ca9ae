#pragma once

#include <map>
#include <memory>
#include <set>

#include "state/submitted.hpp"

namespace gpuden::state {

// The commands of a detached sweep, and what its journals say of each.
class SweepProgress {
 public:
  // A whole status is large, and a sweep may have very many.
  enum class Detail { whole, for_deciding };

  // Throws if they are damaged.
  explicit SweepProgress(const SubmittedJob& sweep, Detail detail = Detail::for_deciding);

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
  // Sets what the sweep's own status says of the code that its commands saw.
  void describe_code(store::Status& sweep) const;
  // When the last of its commands joined the queue.
  [[nodiscard]] std::optional<double> last_queued() const { return last_queued_; }

 private:
  using Code = std::pair<std::string, std::string>;  // a commit, and the changes to it
  struct Entry {
    store::State state = store::State::waiting;
    int tries = 0;
    int restarts = 0;
    bool ends_script = false;
    double written = 0;
    std::optional<double> started;
    const Code* code = nullptr;
    std::unique_ptr<store::Status> whole;
  };
  void take_in(store::Status status);

  Detail detail_;
  std::string id_;
  config::CommandList commands_;
  store::State sweeps_state_ = store::State::waiting;
  std::set<Code> codes_;
  std::map<std::size_t, Entry> by_line_;
  std::optional<double> last_queued_;
  std::optional<double> promoted_to_;
  std::map<int, off_t> offsets_;  // in the journal of each run
};

// Whether a sweep counts it among its failed commands.
bool has_failed(const store::Status& command);
void count_command(const store::Status& command, ledger::SweepCounts& counts);

}  // namespace gpuden::state
