#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_set>

#include "history/entry.hpp"

namespace gpuden::history {

struct Totals {
  std::size_t jobs = 0;  // that have ended
  std::size_t failed = 0;
  std::size_t running = 0;
  double gpu_seconds = 0;
  double waited = 0;
  double longest_wait = 0;
  double watched_gpu_seconds = 0;
  double idle_gpu_seconds = 0;
  std::vector<float> timeline;  // GPU-seconds in equal runs of days, the last of which ends the period

  // Of the leased time whose load is known.
  [[nodiscard]] std::optional<double> idle_share() const;
  [[nodiscard]] double mean_wait() const { return jobs > 0 ? waited / static_cast<double>(jobs) : 0; }
  // All but the timeline.
  void operator+=(const Totals& more);
};

struct Day {
  std::string date;
  double start = 0;
  double end = 0;

  [[nodiscard]] double seconds_until(double now) const { return std::max(std::min(end, now) - start, 1.0); }
};

struct Summary {
  std::vector<Day> period;
  std::map<uid_t, Totals> users;
  std::map<std::pair<std::string, int>, Totals> gpus;  // by host and index
  std::vector<Totals> days;
  std::map<std::string, int> host_gpus;  // 0 where no entry says
  double now = 0;

  // Of all hosts.
  [[nodiscard]] std::optional<int> count_gpus() const;
  // That have passed.
  [[nodiscard]] double count_seconds() const;
  [[nodiscard]] std::size_t days_in_a_run() const;
  // The place of that day in a timeline.
  [[nodiscard]] std::size_t run_of(std::size_t day) const;
};

// In local time, from so many days before today up to so many.
std::vector<Day> list_days(int first_ago, int last_ago, time_t now);

// Sums up entries as they are read, each once, although it may stand in a file and in the journal.
//
// A job counts on the day of its end, and its GPU time on the days when it ran. Time for which one user had
// one GPU through several entries, such as a reservation and the jobs in it, counts once. Entries come in any
// order, so that takes a few numbers for each until the end.
class Summariser {
 public:
  Summariser(std::vector<Day> period, double now);

  enum class Phase { ended, running };
  // Throws past the limits on jobs and GPUs.
  void add(const Entry& entry, Phase phase = Phase::ended);
  Summary finish() &&;

 private:
  using GpuSet = std::vector<std::uint16_t>;
  // From this time on, the user has that much more of each of these GPUs.
  struct Change {
    double time = 0;
    double part = 0;
    const GpuSet* gpus = nullptr;
  };

  const GpuSet* remember(const std::vector<int>& gpus);
  void charge(uid_t user, const std::string& host, std::vector<Change> changes);

  Summary summary_;
  std::unordered_set<std::size_t> seen_;
  std::set<GpuSet> gpu_sets_;
  std::size_t gpus_in_sets_ = 0;
  std::map<std::pair<uid_t, std::string>, std::vector<Change>> changes_;  // by user and host
};

}  // namespace gpuden::history
