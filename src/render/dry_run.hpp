#pragma once

#include "jobs/dry_run.hpp"

namespace gpuden::render {

std::string dry_run_text(const jobs::DryRun& run);
std::string dry_run_json(const jobs::DryRun& run);

}  // namespace gpuden::render
