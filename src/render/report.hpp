#pragma once

#include "history/summary.hpp"

namespace gpuden::render {

std::string report_text(const history::Summary& summary, const std::vector<history::Day>& days);
std::string report_json(const history::Summary& summary, const std::vector<history::Day>& days,
                        std::size_t skipped);

}  // namespace gpuden::render
