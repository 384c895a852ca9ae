#include "state/report.hpp"

#include <unistd.h>

#include "history/reading.hpp"
#include "history/store.hpp"
#include "state/own_use.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

void add_running_jobs(history::Summariser& summariser) {
  std::vector<ledger::Holder> holders = ledger::read_contents().holders;
  std::erase_if(holders, [](const ledger::Holder& holder) {
    return holder.is_anonymous() || !holder.owner.uid || (geteuid() != 0 && holder.owner.uid != geteuid());
  });
  if (holders.empty()) return;
  host::LiveMachine machine;
  Observation seen = observe_host(machine);
  const auto shares = [](const ledger::Holder& holder) { return holder.job.info.share.has_value(); };
  if (std::ranges::any_of(holders, shares)) seen = with_usage(std::move(seen));
  for (const ledger::Holder& holder : holders) {
    history::Entry entry = to_entry(holder.job, seen.host);
    entry.uid = holder.owner.uid.value_or(entry.uid);
    summariser.add(entry, history::Summariser::Phase::running);
  }
}

}  // namespace

Report make_report(const Strings& files, int first_ago, int last_ago) {
  history::Summariser summariser(history::list_days(first_ago, last_ago, time(nullptr)),
                                 sys::seconds_since_1970());
  Report report{.covers_everyone = files.empty() && geteuid() == 0};
  for (const auto& path : files.empty() ? history::files_of(geteuid(), sys::current_environment()) : files)
    report.skipped_lines += history::read_history(path, summariser);
  if (report.covers_everyone) report.skipped_lines += history::read_everyones_history(summariser);
  // After the history, so that a job which ends in between is not counted twice.
  if (files.empty()) add_running_jobs(summariser);
  report.summary = std::move(summariser).finish();
  return report;
}

}  // namespace gpuden::state
