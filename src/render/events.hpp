#pragma once

#include "run/events.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

// One message for each line.
Strings describe(const run::Event& event);
// Who has what the job needs, on one line.
std::string describe_obstacles(const run::Standing& standing);
// Whole, for stderr.
std::string describe_failure(const std::exception& error);

}  // namespace gpuden::render
