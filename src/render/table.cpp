#include "render/table.hpp"

#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "sys/text.hpp"

namespace gpuden::render {
namespace {

constexpr std::string_view kGap = "  ";

struct Character {
  std::size_t bytes;
  std::size_t columns;
};

// The C library knows how wide each character is, but only in a UTF-8 locale, which the user's need not be.
Character first_character(std::string_view text) {
  static const locale_t utf8 = [] {
    const locale_t neutral = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return neutral != nullptr ? neutral : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);  // CentOS 7
  }();
  const locale_t before = uselocale(utf8);
  wchar_t wide = 0;
  const int bytes = mbtowc(&wide, text.data(), text.size());
  const int columns = bytes > 0 ? wcwidth(wide) : -1;
  uselocale(before);
  return {static_cast<std::size_t>(std::max(bytes, 1)), static_cast<std::size_t>(std::abs(columns))};
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character next = first_character(text);
    width += next.columns;
    text.remove_prefix(next.bytes);
  }
  return width;
}

}  // namespace

std::string fit(std::string_view text, std::size_t widest) {
  std::string safe = sys::printable(text);
  if (width_of(safe) <= widest) return safe;
  constexpr std::string_view kCutMark = "~";
  std::size_t end = 0;
  for (std::size_t width = kCutMark.size();;) {
    const Character next = first_character(std::string_view(safe).substr(end));
    width += next.columns;
    if (width > widest) return safe.substr(0, end).append(kCutMark);
    end += next.bytes;
  }
}

Strings wrap(std::string_view text, std::size_t widest) {
  Strings lines;
  const std::string safe = sys::printable(text);
  for (const auto word : sys::words(safe)) {
    if (lines.empty() || width_of(lines.back()) + 1 + width_of(word) > widest) {
      lines.push_back(fit(word, widest));
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows, std::size_t room) {
  Row& heading = *rows.insert(rows.begin(), Row{.colour = Colour::bold});
  for (const auto& column : columns) heading.cells.push_back(column.title);

  Strings lines(rows.size());
  for (std::size_t column = 0; column < columns.size() && room > 0; ++column) {
    std::size_t width = 0;
    for (auto& row : rows) {
      auto& cell = row.cells.at(column);
      cell = fit(cell, std::min(columns[column].widest, room));
      width = std::max(width, width_of(cell));
    }
    for (std::size_t row = 0; row < rows.size(); ++row) {
      const std::string& cell = rows[row].cells[column];
      const std::string padding(width - width_of(cell), ' ');
      lines[row] += columns[column].align_right ? padding + cell : cell + padding;
      lines[row] += kGap;
    }
    room -= std::min(room, width + kGap.size());
  }
  std::string table;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    table += paint(lines[row].substr(0, lines[row].find_last_not_of(' ') + 1), rows[row].colour) + "\n";
  }
  return table;
}

}  // namespace gpuden::render
