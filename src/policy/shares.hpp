#pragma once

#include "policy/state.hpp"

// What sharers owe each other. A sharer may use more than it has declared, for as long as that harms nobody.
namespace gpuden::policy {

struct Sharer {
  Bytes declared = 0;
  std::optional<Bytes> used;
};

// Each counts with the larger of its two sizes. `used_in_all` is the driver's sum, for use that nobody owns.
Bytes count_taken(const std::vector<Sharer>& sharers, std::optional<Bytes> used_in_all);
// Whether one of them is over its size, and another could therefore not get what it has declared.
bool crowds_out(const Sharer& own, const std::vector<Sharer>& all, Bytes capacity);

// Follows one sharer. It is ended only if every sample through the warning period has found it crowding out.
class Crowding {
 public:
  static constexpr sys::Duration kWarningPeriod = 30s;

  enum class Step { none, warn, end };
  Step note(sys::Time now, bool crowds_out);
  [[nodiscard]] bool has_warned() const { return warned_at_.has_value(); }

 private:
  sys::Deadline warned_at_;
};

}  // namespace gpuden::policy
