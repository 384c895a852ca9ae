#include "sys/ranges.hpp"

#include <set>

#include "sys/text.hpp"

namespace gpuden::sys {

std::optional<std::vector<int>> parse_ranges(std::string_view text) {
  constexpr int kLargest = 16383;
  std::set<int> numbers;
  for (const auto range : split(trim(text), ',')) {
    const auto dash = range.find('-');
    const auto first = to_number<int>(trim(range.substr(0, dash)));
    const auto last = dash == std::string_view::npos ? first : to_number<int>(trim(range.substr(dash + 1)));
    if (!first || !last || *first > *last || *last > kLargest) return std::nullopt;
    for (int number = *first; number <= *last; ++number) numbers.insert(numbers.end(), number);
  }
  return std::vector<int>(numbers.begin(), numbers.end());
}

std::string format_ranges(const std::vector<int>& ascending) {
  Strings ranges;
  for (std::size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] - 1 == ascending[last]) ++last;
    ranges.push_back(std::to_string(ascending[first]));
    if (last > first) ranges.back() += "-" + std::to_string(ascending[last]);
  }
  return join(ranges, ",");
}

}  // namespace gpuden::sys
