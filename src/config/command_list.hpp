#pragma once

#include <string>
#include <vector>

namespace gpuden::config {

struct ListedCommand {
  std::size_t line = 0;
  std::string text;
  std::string key;  // it survives edits to the list's other lines, and tells repeats apart

  // The program's name, without the variables before it.
  [[nodiscard]] std::string program() const;
};

// One a line. Blank lines and comments are left out, and a backslash at the end continues a line.
std::vector<ListedCommand> parse_command_list(std::string_view text);

}  // namespace gpuden::config
