#pragma once

#include "batch/runner.hpp"
#include "config/command_list.hpp"

namespace gpuden::render {

// What will run, in what order and with how many GPUs: in one line, and for each of the first so many
// commands.
std::string sweep_outline(const config::SweepFile& file, const plan::Request& request);
std::string sweep_plan_text(const config::SweepFile& file, const plan::Request& request, std::size_t most);
std::string sweep_plan_json(const config::SweepFile& file, const plan::Request& request);
std::string sweep_summary_json(const batch::RunnerResult& result, std::size_t skipped,
                               const std::string& log_folder);

// One line, without its end.
std::string sweep_progress(const batch::Tally& tally, std::size_t width);
std::string sweep_summary(const batch::RunnerResult& result, std::size_t skipped,
                          const std::string& log_folder);

std::string sweep_result(const batch::Tally& tally, const batch::CommandResult& result);

}  // namespace gpuden::render
