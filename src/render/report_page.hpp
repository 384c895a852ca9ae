#pragma once

#include "state/report.hpp"

namespace gpuden::render {

std::string report_page(const state::Report& report);

}  // namespace gpuden::render
