#pragma once

#include "history/summary.hpp"

namespace gpuden::history {

// Each of these returns how many lines it has skipped.

// "-" is standard input.
std::size_t read_history(const std::string& path, Summariser& summariser);
// For root: the files in the usual place of every other user's home. Each is believed only about its owner.
std::size_t read_everyones_history(Summariser& summariser);

}  // namespace gpuden::history
