#pragma once

#include <algorithm>
#include <optional>

#include "sys/clock.hpp"

namespace gpuden::config {

constexpr sys::Duration kUsualGrace = 10s;
constexpr sys::Duration kLongestGrace = 1h;

// How long a lease may last.
struct Terms {
  std::optional<sys::Duration> limit;
  std::optional<sys::Duration> grace;  // between SIGTERM and SIGKILL

  [[nodiscard]] sys::Duration grace_or_usual() const { return grace.value_or(kUsualGrace); }
  // The limit, and what its grace has beyond the usual one. Others plan by this.
  [[nodiscard]] std::optional<sys::Duration> longest_stay() const {
    if (!limit) return std::nullopt;
    return *limit + std::max(grace_or_usual(), kUsualGrace) - kUsualGrace;
  }
  bool operator==(const Terms&) const = default;
};

}  // namespace gpuden::config
