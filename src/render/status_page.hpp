#pragma once

#include <ctime>

#include "state/host_report.hpp"

namespace gpuden::render {

// For a lab's wall. It reloads itself, so that it follows a file that is written anew.
std::string status_page(const std::vector<state::HostReport>& reports, time_t now);

}  // namespace gpuden::render
