#pragma once

#include "store/store.hpp"
#include "sys/whereabouts.hpp"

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
  // Its command, or "each FILE".
  [[nodiscard]] std::string what() const;
  // Throws if it is no sweep, or they are damaged.
  [[nodiscard]] config::CommandList read_commands() const;
};

SubmittedJob read_submitted_job(const store::Store& store, const std::string& id);
// In the order of submission.
std::vector<SubmittedJob> read_submitted_jobs(const store::Store& store);
constexpr std::size_t kFewestRecentJobs = 20;
// The unfinished ones, those that have ended in the last three days, and at least that many. What it costs
// does not grow with the older ones.
std::vector<SubmittedJob> read_recent_jobs(const store::Store& store);
// Whether a job that has been lost in that state is restored after a reboot.
bool would_come_back(const store::Description& job, const store::Status& status);
// The container or sandbox that this process is in. The fence of a job around it does not count as one.
sys::Confinement find_own_confinement();
// Its name, for a description. Nothing on the host itself.
std::optional<std::string> name_own_sandbox();
// A later job that has taken its place: one with the same name, or the same work in the same folder, which
// was submitted after this one had ended.
const SubmittedJob* find_replacement(const SubmittedJob& job, const std::vector<SubmittedJob>& all);
// Where a run was started, unless that was on this host and in this container.
std::optional<std::string> find_other_place(const store::Status& status);

}  // namespace gpuden::state
