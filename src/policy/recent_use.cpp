#include "policy/recent_use.hpp"

#include <cmath>
#include <numbers>

namespace gpuden::policy {
namespace {

constexpr double kHalfLife = 7 * 86400;

}  // namespace

double faded(double gpu_seconds, double seconds_later) {
  return gpu_seconds * std::exp2(-std::max(seconds_later, 0.0) / kHalfLife);
}

// The integral of faded() over the span.
double use_of_span(double began, double ended) {
  constexpr double kUseOfForever = kHalfLife / std::numbers::ln2;
  return faded(kUseOfForever, ended) - faded(kUseOfForever, began);
}

double RecentUse::at(sys::Time now) const {
  const double age = sys::seconds_in(now - as_of);
  return faded(gpu_seconds, age) + gpus_held * use_of_span(age, 0);
}

}  // namespace gpuden::policy
