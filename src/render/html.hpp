#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sys/format.hpp"

namespace gpuden::render {

// Markup. A text can get into it only by way of fill(), which escapes it.
struct Html {
  std::string markup;

  void operator+=(const Html& more) { markup += more.markup; }
};

std::string escape(std::string_view text);
inline const std::string& escape(const Html& html) { return html.markup; }
template <typename Number>
requires std::is_arithmetic_v<Number> Number escape(Number number) { return number; }

// The pattern is markup, and so is an argument of type Html. Any other is text.
template <typename... Args>
Html fill(fmt::format_string<const std::remove_cvref_t<decltype(escape(std::declval<Args>()))>&...> pattern,
          const Args&... args) {
  return {format(pattern, escape(args)...)};
}

struct Page {
  std::string title;
  std::string subtitle;
  std::string_view style;
  Html body;
  std::optional<int> refresh_seconds;
};

// It has no script, and forbids the browser to load anything.
std::string render_page(const Page& page);

}  // namespace gpuden::render
