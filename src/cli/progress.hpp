#pragma once

#include <string>

#include "sys/clock.hpp"

namespace gpuden::cli {

struct Tally {
  std::size_t total = 0;  // without those that are skipped
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t running = 0;
  sys::Deadline first_start;
};

// A line at the foot of a terminal on stderr. Elsewhere it draws nothing.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  [[nodiscard]] bool shown() const { return shown_; }
  void draw(const Tally& tally) const;
  void clear() const;

 private:
  bool shown_;
};

}  // namespace gpuden::cli
