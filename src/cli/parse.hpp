#pragma once

#include <optional>
#include <span>

#include "cli/command.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {

// Applies the options in `words`, which start with the command's name, and returns the operands.
// Nothing if the help was asked for and printed. It notes --json even after an option that is wrong.
std::optional<Strings> parse(const Command& command, std::span<char*> words, bool& wants_json);

// For a first word that names no command: the version, the help, or a usage error.
void answer_without_command(const std::vector<Command>& commands, std::string_view word);

std::string_view version();

}  // namespace gpuden::cli
