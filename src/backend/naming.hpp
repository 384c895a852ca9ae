#pragma once

#include "ledger/contents.hpp"
#include "state/submitted.hpp"
#include "sys/text.hpp"

// From what a person has typed to the job that it means.
namespace gpuden::backend {

struct JobName {
  std::string id;
  std::optional<std::size_t> line;  // for one command of that sweep

  [[nodiscard]] std::string label() const { return line ? ledger::SweepPart{id, *line}.label() : id; }
};

enum class Among {
  submitted,  // the user's stored jobs
  all,        // and whatever is in the ledger
};

// Takes ids, their unambiguous starts and names, each with ".LINE" or without. Throws at the first that fits
// no job, or several.
std::vector<JobName> find_jobs(const Strings& typed, Among among);

// What the ledger has of one job or sweep. The pointers are into the contents.
struct Members {
  std::vector<const ledger::Holder*> holders;
  std::vector<const ledger::Waiter*> waiters;
  const ledger::Holder* booking = nullptr;
  const ledger::Runner* runner = nullptr;

  [[nodiscard]] bool has_only_runner() const {
    return holders.empty() && waiters.empty() && booking == nullptr;
  }
};

Members find_members(const ledger::Contents& contents, const JobName& name);
// The same for a job that the caller means to change. Throws if it has gone, or is another user's.
Members find_own_members(const ledger::Contents& contents, const JobName& name);

}  // namespace gpuden::backend
