#include "policy/idleness.hpp"

#include <algorithm>

#include "policy/decide.hpp"
#include "sys/text.hpp"

namespace gpuden::policy {
namespace {

// After a longer gap, nothing is known of the time in between.
constexpr sys::Duration kLongestGap = 5min;

}  // namespace

bool keeps_others_waiting(const State& state, User user, const std::vector<GpuId>& gpus) {
  const auto verdicts = decide(state);
  const auto is_held = [&](const Candidate& each) { return sys::contains(gpus, each.gpu); };
  for (WaiterId id = 0; id < verdicts.size(); ++id) {
    const Waiter& waiter = state.waiters[id];
    const Wait* wait = verdicts[id].wait();
    if (wait == nullptr || wait->reason != Reason::gpus_held || is_same_user(waiter.user, user)) continue;
    if (std::ranges::any_of(waiter.demand.candidates, is_held)) return true;
  }
  return false;
}

void Footprint::add(const LoadSample& sample, double seconds) {
  watched += seconds;
  idle += seconds * sample.idle_part.value_or(0);
  if (sample.load) load_known += seconds;
  loaded += seconds * sample.load.value_or(0);
  peak_gpu_memory = std::max(peak_gpu_memory, sample.gpu_memory);
  peak_host_memory = std::max(peak_host_memory, sample.host_memory);
  if (sample.gpus_in_use) gpus_used = gpus_used.value_or(0) | *sample.gpus_in_use;
}

Idleness::Step Idleness::note(sys::Time now, const LoadSample& sample) {
  const sys::Duration gap = now - last_;
  last_ = now;
  limit_ = sample.limit;
  const bool is_known = sample.idle_part && gap <= kLongestGap;
  footprint_.add(sample, is_known ? sys::seconds_in(gap) : 0);
  if (!is_known || *sample.idle_part < 1) {
    idle_since_.reset();
  } else if (!idle_since_) {
    idle_since_ = now;
  }

  const bool is_in_the_way = limit_ && sample.is_wanted && idle_since_ && now - *idle_since_ >= *limit_;
  if (!is_in_the_way) {
    warned_at_.reset();
    return Step::none;
  }
  if (warned_at_) return now - *warned_at_ >= warning_period() ? Step::end : Step::none;
  warned_at_ = now;
  return Step::warn;
}

// Often at first, so that short jobs have a figure too.
sys::Time Idleness::next_sample() const {
  sys::Duration period = std::clamp<sys::Duration>((last_ - start_) / 2, 2s, 1min);
  if (limit_) period = std::clamp<sys::Duration>(*limit_ / 8, 100ms, period);
  return last_ + period;
}

sys::Duration Idleness::warning_period() const { return std::clamp<sys::Duration>(limit() / 4, 1s, 10min); }

}  // namespace gpuden::policy
