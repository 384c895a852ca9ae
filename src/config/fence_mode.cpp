#include "config/fence_mode.hpp"

#include <array>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr std::array<std::string_view, 5> kNames{"auto", "require", "landlock", "namespaces", "off"};

}  // namespace

std::string_view name_of(FenceMode mode) { return kNames.at(static_cast<std::size_t>(mode)); }

FenceMode parse_fence_mode(std::string_view text) {
  const auto* name = std::ranges::find(kNames, sys::lower(sys::trim(text)));
  if (name == kNames.end())
    throw sys::Error(format("'{}' is not auto, require, landlock, namespaces or off", text));
  return static_cast<FenceMode>(name - kNames.begin());
}

}  // namespace gpuden::config
