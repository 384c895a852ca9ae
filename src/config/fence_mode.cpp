#include "config/fence_mode.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {

FenceMode parse_fence_mode(std::string_view text) {
  const std::string word = sys::lower(sys::trim(text));
  if (word == "auto") return FenceMode::automatic;
  if (word == "require") return FenceMode::require;
  if (word == "landlock") return FenceMode::landlock;
  if (word == "namespaces") return FenceMode::namespaces;
  if (word == "off") return FenceMode::off;
  throw sys::Error(format("'{}' is not auto, require, landlock, namespaces or off", text));
}

}  // namespace gpuden::config
