#pragma once

#include <string>
#include <vector>

#include "render/colour.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

struct Column {
  std::string title;
  std::size_t widest = 999;
  bool align_right = false;
};

struct Row {
  Strings cells;
  Colour colour = Colour::none;
};

// Made printable, and cut to this many columns.
std::string fit(std::string_view text, std::size_t widest);

// Made printable, and broken between words into lines of this many columns.
Strings wrap(std::string_view text, std::size_t widest);

// Cells are cut to their column's limit, and the last column gets what is left.
std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows, std::size_t room = 80);

}  // namespace gpuden::render
