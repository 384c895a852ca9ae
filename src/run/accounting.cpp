#include "run/accounting.hpp"

#include "history/store.hpp"
#include "state/own_use.hpp"

namespace gpuden::run {

std::optional<std::string> record_end(const state::Observation& seen, const ledger::RunningJob& job,
                                      sys::Time arrival, const Exit& exit, policy::Footprint footprint) {
  if (!seen.is_this_host()) return std::nullopt;
  history::Entry entry = state::to_entry(job, seen.host);
  entry.waited = sys::seconds_in(job.start - arrival);
  entry.exit_code = exit.code;
  entry.signal = exit.signal;
  // The reservation counts that time.
  if (job.reserved_keys.empty()) {
    entry.watched = footprint.watched;
    entry.idle = footprint.idle;
  }
  const auto problem = history::record(entry, seen.environment);
  if (!problem) return std::nullopt;
  return "the job is not in your history: " + *problem;
}

}  // namespace gpuden::run
