#pragma once

#include "cli/activity.hpp"
#include "cli/output.hpp"

namespace gpuden::cli {

std::string render_status(const Overview& overview);
void print_status_json(const Overview& overview);
void watch(Situation& situation);

// What the views share.
Colour colour_of(GpuState state);
std::string render_jobs(const Overview& overview, std::size_t width);
std::string render_remarks(const Activity& activity, std::size_t width);
std::vector<std::string> what_is_unknown(const Situation& situation);

}  // namespace gpuden::cli
