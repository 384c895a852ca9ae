#include "render/chart.hpp"

#include <cmath>

#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

bool has_blocks() {
  static const bool answer = [] {
    const auto environment = sys::current_environment();
    for (const char* name : {"LC_ALL", "LC_CTYPE", "LANG"}) {
      if (const auto locale = sys::lookup_filled(environment, name))
        return sys::contains_ignoring_case(sys::replace_all(*locale, "-", ""), "utf8");
    }
    return false;
  }();
  return answer;
}

// Rounded up, so that a little shows as more than nothing.
std::size_t steps(double value, std::size_t most) {
  return static_cast<std::size_t>(std::ceil(std::clamp(value, 0.0, 1.0) * static_cast<double>(most) - 0.1));
}

}  // namespace

std::string draw_bar(double value, std::size_t width) {
  std::string bar;
  for (std::size_t i = 0; i < width; ++i) {
    const bool filled = i < steps(value, width);
    bar += has_blocks() ? (filled ? "█" : "░") : (filled ? "#" : "-");
  }
  return bar;
}

std::string draw_timeline(const std::vector<std::optional<double>>& values) {
  const auto levels = sys::words(has_blocks() ? "▁ ▂ ▃ ▄ ▅ ▆ ▇ █" : "_ . : - = + * #");
  std::string line;
  for (const auto value : values) line += value ? levels.at(steps(*value, levels.size() - 1)) : " ";
  return line;
}

}  // namespace gpuden::render
