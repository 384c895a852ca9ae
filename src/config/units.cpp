#include "config/units.hpp"

#include <array>
#include <cstdlib>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr double kMinute = 60;
constexpr double kHour = 60 * kMinute;
constexpr double kDay = 24 * kHour;

// Removes the characters of `set` from the front of `text`, and the spaces after them.
std::string_view take(std::string_view& text, std::string_view set) {
  const auto taken = text.substr(0, text.find_first_not_of(set));
  text = sys::trim(text.substr(taken.size()));
  return taken;
}

std::optional<double> take_decimal(std::string_view& text) {
  const std::string digits(take(text, "0123456789."));
  char* end = nullptr;
  const double value = std::strtod(digits.c_str(), &end);
  return digits.empty() || *end != '\0' ? std::nullopt : std::optional(value);
}

bool is_bare_number(std::string_view text) {
  text = sys::trim(text);
  return take_decimal(text) && text.empty();
}

std::optional<double> seconds_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 4> kUnits{{{"s sec secs second seconds", 1},
                                                                       {"m min mins minute minutes", kMinute},
                                                                       {"h hr hrs hour hours", kHour},
                                                                       {"d day days", kDay}}};
  for (const auto& [spellings, seconds] : kUnits) {
    if (sys::contains(sys::words(spellings), unit)) return seconds;
  }
  return unit == "ms" ? std::optional(0.001) : std::nullopt;
}

std::optional<double> parse_unit_form(std::string_view text) {
  double total = 0;
  for (bool first = true; first || !text.empty(); first = false) {
    const auto amount = take_decimal(text);
    if (first && text.empty() && amount == 0) return amount;
    const auto unit = seconds_in(take(text, "abcdefghijklmnopqrstuvwxyz"));
    if (!amount || !unit) return std::nullopt;
    total += *amount * *unit;
  }
  return total;
}

// "1:30" is refused: schedulers disagree on whether it has hours or seconds.
std::optional<double> parse_clock_form(std::string_view text) {
  const auto dash = text.find('-');
  const auto fields = sys::split(text.substr(dash + 1), ':');
  if (fields.size() != 3) return std::nullopt;
  const auto days = sys::to_number<unsigned>(dash == std::string_view::npos ? "0" : text.substr(0, dash));
  const auto hours = sys::to_number<unsigned>(fields[0]);
  const auto minutes = sys::to_number<unsigned>(fields[1]);
  const auto seconds = sys::to_number<unsigned>(fields[2]);
  if (!days || !hours || !minutes || !seconds) return std::nullopt;
  return *days * kDay + *hours * kHour + *minutes * kMinute + *seconds;
}

}  // namespace

int parse_count(std::string_view text, int smallest) {
  const auto count = sys::to_number<int>(sys::trim(text));
  if (!count || *count < smallest)
    throw sys::Error(format("'{}' is not a whole number from {} up", text, smallest));
  return *count;
}

Bytes parse_size(std::string_view text) {
  const std::string lowered = sys::lower(sys::trim(text));
  std::string_view unit = lowered;
  const auto amount = take_decimal(unit);
  const auto power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit[0]);
  const auto rest = unit.substr(unit.empty() ? 0 : 1);
  if (amount && power != std::string_view::npos &&
      (rest.empty() || rest == "b" || rest == "i" || rest == "ib")) {
    const double bytes = *amount * static_cast<double>(Bytes{1} << (10 * (power + 1)));
    if (bytes < 1e18) return static_cast<Bytes>(bytes);
  }
  throw sys::Error(format("'{}' is not a size", text), "give a number and a unit, such as 24G or 512M");
}

std::string with_seconds_if_bare(std::string_view text) {
  return format("{}{}", text, is_bare_number(text) ? "s" : "");
}

sys::Duration parse_duration(std::string_view text) {
  const std::string lowered = sys::lower(sys::trim(text));
  const auto seconds = sys::contains(lowered, ':') ? parse_clock_form(lowered) : parse_unit_form(lowered);
  // Slurm's users would mean minutes by it, and those of sleep and timeout seconds.
  if (!seconds && is_bare_number(lowered))
    throw sys::Error(format("'{}' has no unit", lowered),
                     format("write {0}s for seconds, {0}m for minutes or {0}h for hours", lowered));
  if (!seconds)
    throw sys::Error(format("'{}' is not a duration", text), "write it like 90s, 45m, 1h30m or 1:30:00");
  if (*seconds > 3650 * kDay) throw sys::Error(format("'{}' is longer than the limit of ten years", text));
  return std::chrono::round<sys::Duration>(std::chrono::duration<double>(*seconds));
}

std::string format_size(Bytes size) {
  if (size < kGiB) return format("{}M", size / kMiB);
  const double gibibytes = static_cast<double>(size) / kGiB;
  return gibibytes < 9.95 ? format("{:.1f}G", gibibytes) : format("{:.0f}G", gibibytes);
}

std::string format_duration(sys::Duration span) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(std::max(span, sys::Duration{})).count();
  if (seconds < 10) return format("{:g}s", static_cast<double>(span / 100ms) / 10);
  if (seconds < 60) return format("{}s", seconds);
  if (seconds < 3600) return format("{}m{:02}s", seconds / 60, seconds % 60);
  if (seconds < 86400) return format("{}h{:02}m", seconds / 3600, seconds / 60 % 60);
  return format("{}d{:02}h", seconds / 86400, seconds / 3600 % 24);
}

Bytes parse_host_memory(std::string_view text) {
  const Bytes size = parse_size(text);
  if (size < kLeastHostMemory) throw sys::Error(format("'{}' is less than the least, 32M", text));
  return size;
}

}  // namespace gpuden::config
