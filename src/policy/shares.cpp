#include "policy/shares.hpp"

#include <algorithm>

namespace gpuden::policy {

Bytes count_taken(const std::vector<Sharer>& sharers, std::optional<Bytes> used_in_all) {
  Bytes taken = 0;
  for (const Sharer& sharer : sharers) taken += std::max(sharer.declared, sharer.used.value_or(0));
  return std::max(taken, used_in_all.value_or(0));
}

bool crowds_out(const Sharer& own, const std::vector<Sharer>& all, Bytes capacity) {
  const auto has_room_to_come = [](const Sharer& sharer) {
    return sharer.used.value_or(0) < sharer.declared;
  };
  return own.used > own.declared && count_taken(all, std::nullopt) > capacity &&
         std::ranges::any_of(all, has_room_to_come);
}

Crowding::Step Crowding::note(sys::Time now, bool crowds_out) {
  if (!crowds_out) {
    warned_at_.reset();
    return Step::none;
  }
  if (warned_at_) return now - *warned_at_ >= kWarningPeriod ? Step::end : Step::none;
  warned_at_ = now;
  return Step::warn;
}

}  // namespace gpuden::policy
