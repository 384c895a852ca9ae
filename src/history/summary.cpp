#include "history/summary.hpp"

#include <algorithm>
#include <ctime>

#include "sys/format.hpp"

namespace gpuden::history {
namespace {

// The first that ends after `time`.
std::size_t day_at(const std::vector<Day>& days, double time) {
  return std::partition_point(days.begin(), days.end(), [&](const Day& day) { return day.end <= time; }) -
         days.begin();
}

void count_job(const Entry& entry, Totals& totals) {
  ++totals.jobs;
  totals.failed += entry.failed() ? 1 : 0;
  totals.waited += entry.waited;
  totals.longest_wait = std::max(totals.longest_wait, entry.waited);
}

// By how much one user's part of one GPU changes at each time.
using Changes = std::map<double, double>;

void charge(const Changes& changes, const std::vector<Day>& days, Totals& user, Totals& gpu,
            std::vector<Totals>& by_day) {
  double held = 0;
  double since = 0;
  for (const auto& [time, change] : changes) {
    for (std::size_t day = day_at(days, since); held > 1e-9 && day < days.size() && days[day].start < time;
         ++day) {
      const double seconds =
          std::min(held, 1.0) * (std::min(time, days[day].end) - std::max(since, days[day].start));
      by_day[day].gpu_seconds += seconds;
      for (Totals* totals : {&user, &gpu}) {
        totals->gpu_seconds += seconds;
        totals->gpu_seconds_by_day.resize(days.size());
        totals->gpu_seconds_by_day[day] += seconds;
      }
    }
    held += change;
    since = time;
  }
}

}  // namespace

std::vector<Day> last_days(int count, time_t now) {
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
  for (int ago = count - 1; ago >= 0; --ago) {
    const auto [date, start] = midnight(ago);
    days.push_back({date, start, midnight(ago - 1).second});
  }
  return days;
}

Summary summarise(const std::vector<Entry>& entries, const std::vector<Day>& days) {
  Summary summary{.days = std::vector<Totals>(days.size())};
  std::map<std::tuple<uid_t, std::string, int>, Changes> tenures;
  for (const auto& entry : entries) {
    const double end = entry.started + entry.ran;
    if (end < days.front().start) continue;
    for (const int gpu : entry.gpus) {
      Changes& changes = tenures[{entry.uid, entry.host, gpu}];
      changes[entry.started] += entry.fraction;
      changes[end] -= entry.fraction;
    }
    if (entry.reservation) continue;
    count_job(entry, summary.users[entry.uid]);
    count_job(entry, summary.days[std::min(day_at(days, end), days.size() - 1)]);
    for (const int gpu : entry.gpus) count_job(entry, summary.gpus[{entry.host, gpu}]);
  }
  for (const auto& [holder, changes] : tenures) {
    const auto& [uid, host, gpu] = holder;
    charge(changes, days, summary.users[uid], summary.gpus[{host, gpu}], summary.days);
  }
  return summary;
}

}  // namespace gpuden::history
