#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"

namespace gpuden::cli {

struct Column {
  std::string title;
  std::size_t widest = 80;
  bool align_right = false;
};

struct Row {
  std::vector<std::string> cells;
  Colour colour = Colour::none;
};

// Fits 80 columns. Cells are cut to their column's limit, and the last column gets what is left.
std::string render_table(const std::vector<Column>& columns, std::vector<Row> rows);

}  // namespace gpuden::cli
