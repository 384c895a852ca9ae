#pragma once

#include <string>

namespace gpuden::host {

// Runs a command, given one word a line. The answer is its exit code on one line, then its output; it is
// empty if there is no such program.
std::string probe_program(const std::string& command);

}  // namespace gpuden::host
