#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpuden::render {

// Both take values from 0 to 1, and draw in ASCII unless the locale is UTF-8.

std::string draw_bar(double value, std::size_t width);
// One character for each value, and a space for an unknown one.
std::string draw_timeline(const std::vector<std::optional<double>>& values);

}  // namespace gpuden::render
