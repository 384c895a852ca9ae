#include "cli/table.hpp"

#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

constexpr std::size_t kScreen = 80;
constexpr std::string_view kGap = "  ";

// The columns taken by the character that starts with this byte. The wide ones have three bytes or four.
std::size_t width_of(char byte) {
  const auto value = static_cast<unsigned char>(byte);
  if (value >= 0x80 && value < 0xc0) return 0;
  return value >= 0xe1 ? 2 : 1;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  for (const char byte : text) width += width_of(byte);
  return width;
}

std::string cut(std::string_view text, std::size_t widest) {
  if (width_of(text) <= widest) return std::string(text);
  std::size_t end = 0;
  for (std::size_t width = 1; (width += width_of(text[end])) <= widest;) ++end;
  return std::string(text.substr(0, end)) + "~";
}

}  // namespace

std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows) {
  Row& heading = *rows.insert(rows.begin(), Row{.colour = Colour::bold});
  for (const auto& column : columns) heading.cells.push_back(column.title);

  std::vector<std::string> lines(rows.size());
  std::size_t room = kScreen;
  for (std::size_t column = 0; column < columns.size() && room > 0; ++column) {
    std::size_t width = 0;
    for (auto& row : rows) {
      auto& cell = row.cells.at(column);
      cell = cut(sys::printable(cell), std::min(columns[column].widest, room));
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
