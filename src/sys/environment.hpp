#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuden::sys {

using Environment = std::map<std::string, std::string, std::less<>>;

Environment parse_environment(const std::vector<std::string_view>& settings);
Environment current_environment();

inline std::optional<std::string> lookup(const Environment& environment, std::string_view name) {
  const auto found = environment.find(name);
  return found == environment.end() ? std::nullopt : std::optional(found->second);
}

// For variables where empty means the same as unset.
inline std::optional<std::string> lookup_filled(const Environment& environment, std::string_view name) {
  auto value = lookup(environment, name);
  return value && !value->empty() ? value : std::nullopt;
}

}  // namespace gpuden::sys
