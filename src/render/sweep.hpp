#pragma once

#include "batch/runner.hpp"

namespace gpuden::render {

// One line, without its end.
std::string sweep_progress(const batch::Tally& tally, std::size_t width);
std::string sweep_summary(const batch::RunnerResult& result, std::size_t skipped,
                          const std::string& log_folder);

std::string sweep_result(const batch::Tally& tally, const batch::CommandResult& result);

}  // namespace gpuden::render
