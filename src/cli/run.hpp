#pragma once

#include "cli/run_options.hpp"

namespace gpuden::cli {

// It returns only from a dry run. Otherwise this process ends as the job did.
int run(const RunOptions& options);

}  // namespace gpuden::cli
