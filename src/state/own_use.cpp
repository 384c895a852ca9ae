#include "state/own_use.hpp"

#include "history/store.hpp"

namespace gpuden::state {

history::Entry to_entry(const ledger::RunningJob& job, const host::Host& host) {
  const double ran = std::max(sys::seconds_in(sys::Clock::now() - job.start), 0.0);
  history::Entry entry{.id = job.info.id,
                       .host = host.name,
                       .uid = geteuid(),
                       .reservation = job.info.is_reservation,
                       .started = sys::seconds_since_1970() - ran,
                       .ran = ran,
                       .program = job.info.program,
                       .note = job.info.note,
                       .host_gpus = host.shares()};
  for (const auto index : from_ledger_keys(host, job.gpus)) {
    entry.gpus.push_back(config::number(index));
    const config::Bytes memory = host.at(index).memory.value_or(0);
    if (job.info.share && *job.info.share < memory)
      entry.fraction = static_cast<double>(*job.info.share) / static_cast<double>(memory);
  }
  return entry;
}

policy::RecentUse OwnUse::measure(const Observation& seen, const std::vector<ledger::Holder>& holders,
                                  const sys::Chore& meanwhile) {
  if (seen.recording) return seen.recording->own_use;
  if (!history_ && seen.is_this_host()) {
    if (const auto path = history::own_file(seen.environment, seen.host.name)) history_.emplace(*path);
  }
  history::UsageTimeline timeline = history_ ? history_->read(meanwhile) : history::UsageTimeline{};

  std::map<int, double> held;
  for (const auto& holder : holders) {
    if (holder.is_anonymous() || holder.user() != seen.user()) continue;
    const history::Entry entry = to_entry(holder.job, seen.host);
    timeline.add(entry);
    for (const int gpu : entry.gpus) held[gpu] += entry.fraction;
  }
  policy::RecentUse use{.gpu_seconds = timeline.use_at(sys::seconds_since_1970()),
                        .as_of = sys::Clock::now()};
  for (const auto& [gpu, part] : held) use.gpus_held += std::min(part, 1.0);
  return use.weighted(seen.settings.own_rule().weight);
}

}  // namespace gpuden::state
