#pragma once

#include "sys/clock.hpp"

// How much a user has used lately: GPU-seconds, of which each counts half as much after every week.
namespace gpuden::policy {

// Less than this counts as none, so that a few trial runs cost nobody their place.
constexpr double kNegligibleUse = 10 * 60;

// What is left of some use after this many seconds.
double faded(double gpu_seconds, double seconds_later);
// The use of one GPU that was held from `began` seconds ago until `ended` seconds ago.
double use_of_span(double began, double ended);

// One user's use at one time. It stays true until the user takes or gives back a GPU, so it need not be
// published again and again, and everyone who reads it reckons the same.
struct RecentUse {
  double gpu_seconds = 0;
  double gpus_held = 0;
  sys::Time as_of;

  [[nodiscard]] double at(sys::Time now) const;
  // As it counts for a user with that weight.
  [[nodiscard]] RecentUse weighted(double weight) const {
    return {gpu_seconds / weight, gpus_held / weight, as_of};
  }
  bool operator==(const RecentUse&) const = default;
};

}  // namespace gpuden::policy
