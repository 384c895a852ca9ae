#pragma once

#include "grant/scheduler.hpp"

namespace gpuden::cli {

// What an installed hook calls. It becomes the job, or prints its variables for a scheduler that reads them.
int run_hook(const grant::Scheduler& scheduler, const std::vector<std::string>& arguments);

}  // namespace gpuden::cli
