#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuden {
using Strings = std::vector<std::string>;
}  // namespace gpuden

namespace gpuden::sys {

std::string_view trim(std::string_view text);
// Keeps empty parts; the empty text has no parts.
std::vector<std::string_view> split(std::string_view text, char separator);
inline std::vector<std::string_view> lines_in(std::string_view text) { return split(text, '\n'); }
std::vector<std::string_view> words(std::string_view text);
std::string join(const Strings& parts, std::string_view separator);
std::string lower(std::string_view text);
inline bool has_part(std::string_view text, const auto& part) {
  return text.find(part) != std::string_view::npos;
}
bool contains_ignoring_case(std::string_view text, std::string_view part);
std::string_view base_name(std::string_view path);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
// 16 hexadecimal digits (FNV-1a). Releases must agree on it, which std::hash does not promise.
std::string fingerprint(std::string_view text);
// "1 GPU", "2 GPUs".
std::string counted(std::size_t count, std::string_view noun);
// Valid UTF-8 without control or direction characters, so that it cannot drive a terminal.
std::string printable(std::string_view text);
std::size_t edit_distance(std::string_view from, std::string_view to);
// The candidate that the fewest edits turn `word` into.
std::string_view nearest(std::string_view word, const std::vector<std::string_view>& candidates);

// The whole text as a number, or nothing.
template <typename Number>
std::optional<Number> to_number(std::string_view text, int base = 10) {
  Number value{};
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value, base);
  if (error != std::errc{} || stop != end) return std::nullopt;
  return value;
}

template <typename Range, typename Value>
bool contains(const Range& range, const Value& value) {
  return std::find(range.begin(), range.end(), value) != range.end();
}

// The choices are parted by spaces.
bool is_one_of(std::string_view word, std::string_view choices);

template <typename Item>
void append(std::vector<Item>& items, auto more) {
  items.insert(items.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
}

template <typename Range>
bool overlap(const Range& left, const Range& right) {
  return std::ranges::find_first_of(left, right) != left.end();
}

}  // namespace gpuden::sys
