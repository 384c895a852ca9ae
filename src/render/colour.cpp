#include "render/colour.hpp"

#include <unistd.h>

#include <array>

#include "sys/environment.hpp"
#include "sys/format.hpp"

namespace gpuden::render {

std::string paint(std::string_view text, Colour colour) {
  static const bool is_enabled = [] {
    const auto environment = sys::current_environment();
    return isatty(STDOUT_FILENO) == 1 && !sys::lookup_filled(environment, "NO_COLOR") &&
           sys::lookup(environment, "TERM") != "dumb";
  }();
  constexpr std::array kCodes{0, 1, 32, 33, 2};
  if (!is_enabled || colour == Colour::none) return std::string(text);
  return format("\x1b[{}m{}\x1b[0m", kCodes.at(static_cast<std::size_t>(colour)), text);
}

}  // namespace gpuden::render
