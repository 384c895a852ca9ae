#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Sets of small numbers in the kernel's list syntax: "0-3,8".
namespace gpuden::sys {

// Ascending, without repeats. Nothing for bad syntax or a number above 16383.
std::optional<std::vector<int>> parse_ranges(std::string_view text);
std::string format_ranges(const std::vector<int>& ascending);

}  // namespace gpuden::sys
