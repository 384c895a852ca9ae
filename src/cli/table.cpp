#include "cli/table.hpp"

#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

constexpr std::string_view kGap = "  ";

// The columns taken by the character at the start. Most with three bytes or four are wide, but not those of
// charts.
std::size_t width_of_first(std::string_view text) {
  const auto value = static_cast<unsigned char>(text[0]);
  if (value >= 0x80 && value < 0xc0) return 0;
  return value >= 0xe1 && !text.starts_with("\xe2\x96") ? 2 : 1;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (; !text.empty(); text.remove_prefix(1)) width += width_of_first(text);
  return width;
}

}  // namespace

std::string fit(std::string_view text, std::size_t widest) {
  std::string safe = sys::printable(text);
  if (width_of(safe) <= widest) return safe;
  std::size_t end = 0;
  for (std::size_t width = 1; (width += width_of_first(std::string_view(safe).substr(end))) <= widest;) ++end;
  return safe.substr(0, end) + "~";
}

std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows, std::size_t room) {
  Row& heading = *rows.insert(rows.begin(), Row{.colour = Colour::bold});
  for (const auto& column : columns) heading.cells.push_back(column.title);

  std::vector<std::string> lines(rows.size());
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

}  // namespace gpuden::cli
