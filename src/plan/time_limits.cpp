#include "plan/time_limits.hpp"

#include "config/units.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"

namespace gpuden::plan {

void check_length(sys::Duration length, Leaseholder holder, const config::Settings& settings) {
  auto longest = settings.own_rule().time;
  const bool has_own_rule = holder == Leaseholder::reservation && settings.max_reservation;
  if (has_own_rule) longest = {*settings.max_reservation, settings.place_of("max_reservation")};
  if (!longest || length <= longest->value) return;
  throw sys::Error(
      format("{} is longer than this host's {} of {}", config::format_duration(length),
             has_own_rule ? "max_reservation" : "max_time", config::format_duration(longest->value)),
      "that is " + longest->place, sys::Error::Kind::impossible);
}

std::optional<sys::Duration> settle_time_limit(std::optional<sys::Duration> asked, Leaseholder holder,
                                               const config::Settings& settings) {
  if (asked) {
    check_length(*asked, holder, settings);
    return asked;
  }
  const auto longest = settings.own_rule().time;
  if (!longest) return settings.default_time;
  return std::min(settings.default_time.value_or(longest->value), longest->value);
}

bool is_short(std::optional<sys::Duration> length, const config::Settings& settings) {
  return length && *length <= settings.short_time.value_or(config::kUsualShortTime);
}

std::vector<host::GpuIndex> find_short_gpus(const host::Host& host, const config::Settings& settings) {
  std::vector<host::GpuIndex> gpus;
  for (auto gpu = host.gpus.rbegin(); gpu != host.gpus.rend() && std::ssize(gpus) < settings.short_gpus;
       ++gpu) {
    // A user's own exclusions do not count, since all must agree on these.
    const auto excludes_it = [&](const config::Exclusion& rule) {
      return rule.is_sites && gpu->falls_under(rule.selector);
    };
    const bool is_divided = std::ranges::any_of(
        host.gpus, [&](const host::Gpu& other) { return other.parent && other.parent->index == gpu->index; });
    if (!gpu->integrated && !is_divided && std::ranges::none_of(settings.exclude, excludes_it))
      gpus.push_back(gpu->index);
  }
  return gpus;
}

std::string describe_short_gpus(const config::Settings& settings) {
  return format("only for jobs with -t up to {}, by {}",
                config::format_duration(settings.short_time.value_or(config::kUsualShortTime)),
                settings.place_of("short_gpus"));
}

}  // namespace gpuden::plan
