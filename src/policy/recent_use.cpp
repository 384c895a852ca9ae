#include "policy/recent_use.hpp"

#include <cstdint>
#include <numbers>

namespace gpuden::policy {
namespace {

constexpr double kHalfLife = 7 * 86400;

// std::exp2 would have every launch load libm, which makes it a tenth slower.
double left_after(double half_lives) {
  constexpr double kUntilNothingIsLeft = 63;
  constexpr int kTermsForFullPrecision = 18;
  if (!(half_lives < kUntilNothingIsLeft)) return 0;
  const int whole = static_cast<int>(half_lives);
  const double exponent = (whole - half_lives) * std::numbers::ln2;
  double series = 1;
  for (int term = kTermsForFullPrecision; term > 0; --term) series = 1 + series * exponent / term;
  return series / static_cast<double>(std::uint64_t{1} << whole);
}

}  // namespace

double faded(double gpu_seconds, double seconds_later) {
  return gpu_seconds * left_after(std::max(seconds_later, 0.0) / kHalfLife);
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
