#pragma once

#include "batch/runner.hpp"

namespace gpuden::cli {

// A line at the foot of a terminal on stderr. Elsewhere it draws nothing.
class ProgressBar {
 public:
  explicit ProgressBar(bool wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  [[nodiscard]] bool is_shown() const { return is_shown_; }
  void draw(const batch::Tally& tally) const;
  void clear() const;

 private:
  bool is_shown_;
};

}  // namespace gpuden::cli
