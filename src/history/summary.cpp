#include "history/summary.hpp"

#include <algorithm>
#include <ctime>

#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::history {
namespace {

// The first that ends after `time`.
std::size_t day_at(const std::vector<Day>& days, double time) {
  return std::partition_point(days.begin(), days.end(), [&](const Day& day) { return day.end <= time; }) -
         days.begin();
}

constexpr std::size_t kMostJobs = 2'000'000;
constexpr std::size_t kMostRows = 200'000;
constexpr std::size_t kMostGpusInSets = 32'000'000;
constexpr std::size_t kLongestTimeline = 30;

void count(const Entry& entry, Summariser::Phase phase, std::size_t gpus, Totals& totals) {
  const double weight = static_cast<double>(gpus) * entry.fraction;
  totals.watched_gpu_seconds += entry.watched * weight;
  totals.idle_gpu_seconds += entry.idle * weight;
  if (entry.reservation) return;
  if (phase == Summariser::Phase::running) {
    ++totals.running;
    return;
  }
  ++totals.jobs;
  totals.failed += entry.failed() ? 1 : 0;
  totals.waited += entry.waited;
  totals.longest_wait = std::max(totals.longest_wait, entry.waited);
}

// What one user has of one GPU.
struct Holding {
  Totals* gpu = nullptr;
  double part = 0;
  double since = 0;
};

void charge_until(double time, const Holding& holding, Totals& user, Summary& summary) {
  constexpr double kRoundingError = 1e-9;
  if (holding.part < kRoundingError) return;
  const std::vector<Day>& days = summary.period;
  const std::size_t runs = summary.run_of(days.size() - 1) + 1;
  user.timeline.resize(runs);
  holding.gpu->timeline.resize(runs);
  for (std::size_t day = day_at(days, holding.since); day < days.size() && days[day].start < time; ++day) {
    const double seconds = std::min(holding.part, 1.0) *
                           (std::min(time, days[day].end) - std::max(holding.since, days[day].start));
    const std::size_t run = summary.run_of(day);
    summary.days[day].gpu_seconds += seconds;
    for (Totals* totals : {&user, holding.gpu}) {
      totals->gpu_seconds += seconds;
      totals->timeline[run] += static_cast<float>(seconds);
    }
  }
}

}  // namespace

std::vector<Day> list_days(int first_ago, int last_ago, time_t now) {
  tm today{};
  localtime_r(&now, &today);
  const auto midnight = [&](int days_ago) {
    tm date{.tm_mday = today.tm_mday - days_ago,
            .tm_mon = today.tm_mon,
            .tm_year = today.tm_year,
            .tm_isdst = -1};
    const auto time = static_cast<double>(mktime(&date));
    return std::pair(format("{}-{:02}-{:02}", date.tm_year + 1900, date.tm_mon + 1, date.tm_mday), time);
  };
  std::vector<Day> days;
  for (int ago = first_ago; ago >= last_ago; --ago) {
    const auto [date, start] = midnight(ago);
    days.push_back({date, start, midnight(ago - 1).second});
  }
  return days;
}

std::optional<int> Summary::count_gpus() const {
  int count = 0;
  for (const auto& [host, own] : host_gpus) {
    if (own == 0) return std::nullopt;
    count += own;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

double Summary::count_seconds() const {
  return Day{.start = period.front().start, .end = period.back().end}.seconds_until(now);
}

std::size_t Summary::days_in_a_run() const {
  return (period.size() + kLongestTimeline - 1) / kLongestTimeline;
}

std::size_t Summary::run_of(std::size_t day) const {
  const std::size_t today = period.size() - 1;
  return today / days_in_a_run() - (today - day) / days_in_a_run();
}

void Totals::operator+=(const Totals& more) {
  jobs += more.jobs;
  failed += more.failed;
  running += more.running;
  gpu_seconds += more.gpu_seconds;
  waited += more.waited;
  longest_wait = std::max(longest_wait, more.longest_wait);
  watched_gpu_seconds += more.watched_gpu_seconds;
  idle_gpu_seconds += more.idle_gpu_seconds;
}

std::optional<double> Totals::idle_share() const {
  if (watched_gpu_seconds <= 0) return std::nullopt;
  return idle_gpu_seconds / watched_gpu_seconds;
}

Summariser::Summariser(std::vector<Day> period, double now)
    : summary_{.period = std::move(period), .now = now} {
  summary_.days.resize(summary_.period.size());
}

const Summariser::GpuSet* Summariser::remember(const std::vector<int>& gpus) {
  const auto [set, is_new] = gpu_sets_.emplace(gpus.begin(), gpus.end());
  if (is_new) gpus_in_sets_ += gpus.size();
  if (gpus_in_sets_ > kMostGpusInSets)
    throw sys::Error("the jobs have too many different sets of GPUs", "ask for fewer --days");
  return &*set;
}

void Summariser::add(const Entry& entry, Phase phase) {
  const std::vector<Day>& days = summary_.period;
  const double end = entry.started + entry.ran;
  // Another host's clock may be ahead, so a period that ends today has no end.
  const bool ends_after_period = days.back().end <= summary_.now && end >= days.back().end;
  if (end < days.front().start || (ends_after_period && entry.started >= days.back().end)) return;
  if (ends_after_period) phase = Phase::running;
  const std::string identity = format("{} {} {}", entry.host, entry.id, entry.started);
  if (!seen_.insert(std::hash<std::string>{}(identity)).second) return;
  if (seen_.size() > kMostJobs)
    throw sys::Error("there are more jobs than the limit of two million", "ask for fewer --days");

  count(entry, phase, entry.gpus.size(), summary_.users[entry.uid]);
  count(entry, phase, entry.gpus.size(), summary_.days[std::min(day_at(days, end), days.size() - 1)]);
  for (const int gpu : entry.gpus) count(entry, phase, 1, summary_.gpus[{entry.host, gpu}]);
  if (!entry.gpus.empty()) {
    int& host_gpus = summary_.host_gpus[entry.host];
    host_gpus = std::max(host_gpus, entry.host_gpus);
    std::vector<Change>& changes = changes_[{entry.uid, entry.host}];
    const GpuSet* gpus = remember(entry.gpus);
    changes.insert(changes.end(), {{entry.started, entry.fraction, gpus}, {end, -entry.fraction, gpus}});
  }
  if (std::max({summary_.users.size(), summary_.gpus.size(), changes_.size()}) > kMostRows)
    throw sys::Error("there are more users or GPUs than the limit of 200,000",
                     "report on fewer hosts at a time");
}

void Summariser::charge(uid_t user, const std::string& host, std::vector<Change> changes) {
  std::ranges::sort(changes, [](const Change& left, const Change& right) { return left.time < right.time; });
  Totals& totals = summary_.users[user];
  std::map<int, Holding> holdings;
  for (const Change& change : changes) {
    for (const int gpu : *change.gpus) {
      Holding& holding = holdings[gpu];
      if (holding.gpu == nullptr) holding.gpu = &summary_.gpus[{host, gpu}];
      charge_until(change.time, holding, totals, summary_);
      holding.part += change.part;
      holding.since = change.time;
    }
  }
}

Summary Summariser::finish() && {
  for (auto& [holder, changes] : changes_) charge(holder.first, holder.second, std::move(changes));
  return std::move(summary_);
}

}  // namespace gpuden::history
