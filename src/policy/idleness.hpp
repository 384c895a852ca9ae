#pragma once

#include "policy/state.hpp"
#include "sys/clock.hpp"

namespace gpuden::policy {

// What one look at a lease's GPUs and at the queue has shown.
struct LoadSample {
  std::optional<double> idle_part;     // of its GPUs; unknown if the load of any one is
  bool is_wanted = false;              // another user waits for one of them
  std::optional<sys::Duration> limit;  // the site's idle_limit, where that applies
};

// Whether another user's job waits for held GPUs, and could use one of these.
bool keeps_others_waiting(const State& state, User user, const std::vector<GpuId>& gpus);

// In seconds.
struct IdleTime {
  double watched = 0;
  double idle = 0;
};

// Follows one lease. It is ended only if all of its GPUs were idle in every sample for the whole limit, and
// then in every sample of a warning period, through which someone has waited.
class Idleness {
 public:
  Idleness(sys::Time start, std::optional<sys::Duration> limit)
      : start_(start), last_(start), limit_(limit) {}

  enum class Step { none, warn, end };
  Step note(sys::Time now, const LoadSample& sample);

  [[nodiscard]] sys::Time next_sample() const;
  [[nodiscard]] sys::Duration limit() const { return limit_.value_or(sys::Duration{}); }
  [[nodiscard]] sys::Duration warning_period() const;
  [[nodiscard]] IdleTime time() const { return time_; }

 private:
  sys::Time start_;
  sys::Time last_;
  std::optional<sys::Duration> limit_;
  sys::Deadline idle_since_;
  sys::Deadline warned_at_;
  IdleTime time_;
};

}  // namespace gpuden::policy
