#pragma once

#include <map>

#include "history/entry.hpp"

namespace gpuden::history {

// How much of each GPU one user has held, and when. What overlaps counts once, such as a reservation and the
// jobs in it. It stays small, because the distant past is kept in ever coarser steps.
struct UsageTimeline {
  // From each time on, in seconds since 1970, this part of the GPU.
  using Steps = std::map<double, double>;
  std::map<int, Steps> gpus;

  void add(const Entry& entry);
  // In GPU-seconds, faded as the queue counts them.
  [[nodiscard]] double use_at(double now) const;
};

}  // namespace gpuden::history
