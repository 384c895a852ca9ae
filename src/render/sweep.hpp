#pragma once

#include "jobs/sweep.hpp"

namespace gpuden::render {

// One line, without its end.
std::string sweep_progress(const jobs::Tally& tally, std::size_t width);
std::string sweep_summary(const jobs::SweepResult& result, std::size_t skipped,
                          const std::string& log_folder);

std::string sweep_result(const jobs::Tally& tally, const jobs::CommandResult& result);

}  // namespace gpuden::render
