#pragma once

#include "state/host_report.hpp"

// The status of several hosts.
namespace gpuden::render {

std::string lab_text(const std::vector<state::HostReport>& reports, std::size_t width);
std::string lab_json(const std::vector<state::HostReport>& reports);

}  // namespace gpuden::render
