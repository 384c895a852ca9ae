#pragma once

#include <string_view>

#include "config/listed_commands.hpp"

namespace gpuden::config {

struct SweepFile {
  CommandList commands;
  // Why it is a script, which keeps its order. Nothing for a plain list, whose lines run side by side.
  std::optional<std::string> script_because;
};

// Throws, naming the line, for what a sweep cannot do as bash would.
SweepFile parse_command_list(std::string_view text, std::string_view file_name = "");

}  // namespace gpuden::config
