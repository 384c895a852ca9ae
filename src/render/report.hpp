#pragma once

#include "state/report.hpp"

namespace gpuden::render {

std::string report_text(const state::Report& report);
std::string report_json(const state::Report& report);
std::string report_csv(const state::Report& report);

}  // namespace gpuden::render
