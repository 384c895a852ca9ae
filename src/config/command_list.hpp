#pragma once

#include <string_view>

#include "config/listed_commands.hpp"

namespace gpuden::config {

// Reads a list of commands, or a shell script that is one. Throws, naming the line, for what a sweep cannot
// do as a shell would.
CommandList parse_command_list(std::string_view text);

}  // namespace gpuden::config
