#pragma once

#include "history/entry.hpp"

namespace gpuden::history {

struct Reading {
  std::vector<Entry> entries;
  std::size_t skipped = 0;  // lines
};

// The jobs that ended after `since`, each once, although it may stand in a file and in the journal.
Reading read_history(const std::vector<std::string>& files, double since);

}  // namespace gpuden::history
