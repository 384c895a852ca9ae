#pragma once

#include "history/summary.hpp"
#include "sys/text.hpp"

namespace gpuden::state {

struct Report {
  history::Summary summary;
  std::size_t skipped_lines = 0;
  bool covers_everyone = false;
};

// Of these files. Without any, of the caller's history and running jobs, and for root of everyone's.
Report make_report(const Strings& files, int first_ago, int last_ago);

}  // namespace gpuden::state
