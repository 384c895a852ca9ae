#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <optional>

namespace gpuden {
using namespace std::chrono_literals;
}  // namespace gpuden

namespace gpuden::sys {

// Time since boot: the same for every process on the host, and unmoved when someone sets the date.
struct Clock {
  using duration = std::chrono::nanoseconds;
  using time_point = std::chrono::time_point<Clock, duration>;

  static time_point now() {
    timespec time{};
    clock_gettime(CLOCK_BOOTTIME, &time);
    return time_point(std::chrono::seconds(time.tv_sec) + duration(time.tv_nsec));
  }
};

using Duration = Clock::duration;
using Time = Clock::time_point;
// Nothing means never.
using Deadline = std::optional<Time>;

inline Deadline earliest(Deadline left, Deadline right) {
  return left && right ? std::min(left, right) : (left ? left : right);
}

inline Time from_now(Duration span) { return Clock::now() + span; }
inline bool passed(Deadline deadline) { return deadline && Clock::now() >= *deadline; }

inline double seconds_in(Duration span) { return std::chrono::duration<double>(span).count(); }

// For people and files. Unlike Clock, it moves when someone sets the date.
inline double seconds_since_1970() { return seconds_in(std::chrono::system_clock::now().time_since_epoch()); }

// These convert as the date stands now.
inline double to_exact_date(Time time) { return seconds_since_1970() + seconds_in(time - Clock::now()); }

inline time_t to_date(Time time) {
  return std::chrono::round<std::chrono::seconds>(std::chrono::duration<double>(to_exact_date(time))).count();
}

inline Time from_exact_date(double date) {
  return Clock::now() +
         std::chrono::round<Duration>(std::chrono::duration<double>(date - seconds_since_1970()));
}

inline Time from_date(time_t date) { return from_exact_date(static_cast<double>(date)); }

inline timespec to_timespec(Duration span) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(span);
  return {.tv_sec = seconds.count(), .tv_nsec = (span - seconds).count()};
}

}  // namespace gpuden::sys
