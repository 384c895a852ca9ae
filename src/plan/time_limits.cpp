#include "plan/time_limits.hpp"

#include "config/units.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::plan {

void check_length(sys::Duration length, Leaseholder holder, const config::Settings& settings) {
  const bool has_own_rule = holder == Leaseholder::reservation && settings.max_reservation;
  const auto longest = has_own_rule ? settings.max_reservation : settings.max_time;
  if (!longest || length <= *longest) return;
  throw sys::Error(format("{} is longer than this host's {} of {}", config::format_duration(length),
                          has_own_rule ? "max_reservation" : "max_time", config::format_duration(*longest)),
                   "", sys::Error::Kind::impossible);
}

std::optional<sys::Duration> settle_time_limit(std::optional<sys::Duration> asked, Leaseholder holder,
                                               const config::Settings& settings) {
  if (asked) {
    check_length(*asked, holder, settings);
    return asked;
  }
  if (settings.default_time && settings.max_time) return std::min(settings.default_time, settings.max_time);
  return settings.default_time ? settings.default_time : settings.max_time;
}

}  // namespace gpuden::plan
