#pragma once

#include <map>

#include "history/entry.hpp"

namespace gpuden::history {

struct Totals {
  std::size_t jobs = 0;
  std::size_t failed = 0;
  double gpu_seconds = 0;
  double waited = 0;
  double longest_wait = 0;
  std::vector<double> gpu_seconds_by_day;
};

struct Day {
  std::string date;
  double start = 0;
  double end = 0;
};

struct Summary {
  std::map<uid_t, Totals> users;
  std::map<std::pair<std::string, int>, Totals> gpus;  // by host and index
  std::vector<Totals> days;
};

// The last `count` days in local time, today included.
std::vector<Day> last_days(int count, time_t now);

// A job counts on the day of its end, and its GPU time on the days when it ran. Time for which one user had
// one GPU through several entries, such as a reservation and the jobs in it, counts once.
Summary summarise(const std::vector<Entry>& entries, const std::vector<Day>& days);

}  // namespace gpuden::history
