#include "diagnose/log_match.hpp"

#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

constexpr auto kNone = std::string_view::npos;

bool is_letter(char byte) { return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'; }
bool is_compared(char byte) { return is_letter(byte) || (byte >= '/' && byte <= '9'); }

// The length of the colour code that starts `text`, or 0.
std::size_t colour_length(std::string_view text) {
  if (!text.starts_with("\x1b[")) return 0;
  return std::min(text.find_first_not_of("0123456789;", 2), text.size() - 1) + 1;
}

// The length of what launchers and loggers put before a line: "[rank0]:", "(pid=1)", "3:", "12:00:01",
// "NVRM:".
std::size_t prefix_length(std::string_view line) {
  std::size_t at = 0;
  while (at < line.size() && line[at] != '\n') {
    const auto bracket = std::string_view("[(<").find(line[at]);
    const auto close = bracket == kNone ? kNone : line.substr(0, at + 80).find("])>"[bracket], at);
    const auto word = line.substr(at, line.find_first_of(" \n", at) - at);
    const bool is_label =
        word.ends_with(':') || (word.size() > 4 && word.find_first_not_of("0123456789:.,-/TZ+") == kNone);
    if (const auto colour = colour_length(line.substr(at)); colour > 0) {
      at += colour;
    } else if (close != kNone) {
      at = close + 1;
    } else if (is_label) {
      at += word.size();
    } else if (is_compared(line[at])) {
      break;
    } else {
      ++at;
    }
  }
  return at;
}

// Where `phrase` ends if it starts at `at`. A line's prefix is skipped only where the phrase does not go on
// in it.
std::optional<std::size_t> match_from(std::string_view phrase, std::string_view text, std::size_t at) {
  for (std::size_t i = 0; i < phrase.size(); ++i) {
    if (!is_compared(phrase[i])) continue;
    while (at < text.size() && !is_compared(text[at])) {
      const std::size_t prefix = text[at] == '\n' ? prefix_length(text.substr(at + 1)) : 0;
      if (const auto end = prefix > 0 ? match_from(phrase.substr(i), text, at + 1 + prefix) : std::nullopt)
        return end;
      at += std::max<std::size_t>(1, colour_length(text.substr(at)));
    }
    if (at >= text.size() || (text[at++] | 0x20) != (phrase[i] | 0x20)) return std::nullopt;
  }
  return at;
}

bool contains_any(std::string_view text, std::string_view phrases) {
  for (const auto phrase : sys::split(phrases, '|')) {
    for (std::size_t at = 0; at < text.size(); ++at) {
      if ((text[at] | 0x20) == (phrase[0] | 0x20) && match_from(phrase, text, at)) return true;
    }
  }
  return false;
}

std::string readable(std::string_view line) {
  std::string plain;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const auto colour = colour_length(line.substr(at));
    if (colour > 0) at += colour - 1;
    if (colour == 0 && line[at] != '\r') plain += line[at] == '\n' || line[at] == '\t' ? ' ' : line[at];
  }
  return sys::printable(sys::trim(plain));
}

}  // namespace

std::optional<std::string> match_near(const Sign& sign, std::string_view phrase, std::string_view text,
                                      std::size_t position) {
  constexpr std::size_t kLongestBreak = 80;
  constexpr std::size_t kLongestLine = 300;
  for (std::size_t start = position - std::min(position, phrase.size() + kLongestBreak); start <= position;
       ++start) {
    const auto end =
        (text[start] | 0x20) == (phrase[0] | 0x20) ? match_from(phrase, text, start) : std::nullopt;
    // "cudaErrorInvalidDevice" is not "cudaErrorInvalidDevicePointer".
    if (!end || (is_letter(phrase.back()) && *end < text.size() && is_letter(text[*end]))) continue;
    const std::size_t from = start - std::min(start, kLongestLine);
    const auto around = text.substr(from, *end - from + kLongestLine);
    const std::size_t line_start = around.substr(0, start - from).find_last_of("\n\r") + 1;
    const std::size_t line_end = std::min(around.find('\n', *end - from), around.size());
    const auto line = around.substr(line_start, line_end - line_start);
    const auto two_lines = around.substr(line_start, around.find('\n', line_end + 1) - line_start);
    if (contains_any(line, sign.unless) || (!sign.with.empty() && !contains_any(two_lines, sign.with)))
      continue;
    if (sign.confirm == nullptr || sign.confirm(text.substr(start, 2 * kLongestLine))) return readable(line);
  }
  return std::nullopt;
}

}  // namespace gpuden::diagnose
