#pragma once

#include <map>

#include "store/store.hpp"

// Submitted jobs as they stand: what is stored, checked against the ledger.
namespace gpuden::state {

struct SubmittedJob {
  store::JobFolder folder;
  store::Description description;  // without its environment
  int run = 0;
  store::Status status;
  // "on node2". It has not ended as far as is known, and only there can it be told whether it lives.
  std::optional<std::string> elsewhere;
  bool is_readable = true;  // otherwise it shows as lost, and its cause says why

  [[nodiscard]] const std::string& id() const { return description.id; }
  [[nodiscard]] bool is_over() const { return store::is_final(status.state) && !status.awaits_on_end; }
};

SubmittedJob read_submitted_job(const store::Store& store, const std::string& id);
// In the order of submission.
std::vector<SubmittedJob> read_submitted_jobs(const store::Store& store);
constexpr std::size_t kFewestRecentJobs = 20;
// The unfinished ones, those that have ended in the last three days, and at least that many. What it costs
// does not grow with the older ones.
std::vector<SubmittedJob> read_recent_jobs(const store::Store& store);
// Where a run was started, unless that was on this host and in this container.
std::optional<std::string> find_other_place(const store::Status& status);

// Follows the journal of a detached sweep's commands.
class SweepProgress {
 public:
  explicit SweepProgress(const store::JobFolder& folder) : path_(folder.progress()) { catch_up(); }

  // Returns the lines whose status has been written since the last call.
  std::vector<std::size_t> catch_up();
  // A command without a result takes its state from the sweep, whose status must have been read first.
  [[nodiscard]] store::Status status_of(std::size_t line, const store::Status& sweep) const;
  [[nodiscard]] bool has_entry(std::size_t line) const { return by_line_.contains(line); }

 private:
  std::string path_;
  off_t offset_ = 0;
  std::map<std::size_t, store::Status> by_line_;
};

void count_command(const store::Status& command, ledger::SweepCounts& counts);
ledger::SweepCounts count_commands(const SubmittedJob& sweep);

// Throws if the sweep has no command on that line.
config::ListedCommand find_command(const SubmittedJob& sweep, std::size_t line);

// Whether a sweep counts it among its failed commands.
bool has_failed(const store::Status& command);

}  // namespace gpuden::state
