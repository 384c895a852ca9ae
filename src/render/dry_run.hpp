#pragma once

#include "run/dry_run.hpp"

namespace gpuden::render {

std::string dry_run_text(const run::DryRun& run);
std::string dry_run_json(const run::DryRun& run);

}  // namespace gpuden::render
