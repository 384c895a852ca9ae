#pragma once

#include <bitset>

#include "policy/state.hpp"
#include "sys/clock.hpp"

namespace gpuden::policy {

// What one look at a lease's GPUs and at the queue has shown.
struct LoadSample {
  std::optional<double> idle_part;     // of its GPUs; unknown if the load of any one is
  bool is_wanted = false;              // another user waits for one of them
  std::optional<sys::Duration> limit;  // the site's idle_limit, where that applies
  std::optional<double> load;          // their mean, from 0 to 1; unknown for a sharer
  std::optional<Bytes> gpu_memory;     // the job's, on the GPU where it has the most
  std::optional<Bytes> host_memory;
  std::optional<std::bitset<64>> gpus_in_use;  // by their positions in the lease
  bool crowds_out = false;                     // another sharer
};

// Whether another user's job waits for held GPUs, and could use one of these.
bool keeps_others_waiting(const State& state, User user, const std::vector<GpuId>& gpus);

// The sum of a lease's samples. Times are in seconds.
struct Footprint {
  double watched = 0;
  double idle = 0;
  double load_known = 0;
  double loaded = 0;  // as if at full load
  std::optional<Bytes> peak_gpu_memory;
  std::optional<Bytes> peak_host_memory;
  std::optional<std::bitset<64>> gpus_used;

  void add(const LoadSample& sample, double seconds);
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
  [[nodiscard]] Footprint footprint() const { return footprint_; }

 private:
  sys::Time start_;
  sys::Time last_;
  std::optional<sys::Duration> limit_;
  sys::Deadline idle_since_;
  sys::Deadline warned_at_;
  Footprint footprint_;
};

}  // namespace gpuden::policy
