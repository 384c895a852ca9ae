#pragma once

#include <string>
#include <string_view>

namespace gpuden::render {

enum class Colour { none, bold, green, yellow, dim };
// Colours only for a terminal on stdout, and never under NO_COLOR.
std::string paint(std::string_view text, Colour colour);

}  // namespace gpuden::render
