#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpuden::sys {

struct PciAddress {
  unsigned domain = 0;
  unsigned bus = 0;
  unsigned device = 0;
  unsigned function = 0;

  // "0000:3b:00.0", in any letter case, with a longer domain or none; the function may be left out.
  static std::optional<PciAddress> parse(std::string_view text);
  // As sysfs spells it.
  [[nodiscard]] std::string text() const;
  auto operator<=>(const PciAddress&) const = default;
};

}  // namespace gpuden::sys
