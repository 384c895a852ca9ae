#pragma once

#include "cli/command.hpp"

namespace gpuden::cli {

std::string render_help(const Command& command);
std::string render_overview(const std::vector<Command>& commands);
// One whole command line.
std::string_view example_of(const Command& command);

}  // namespace gpuden::cli
