#pragma once

#include "cli/overview.hpp"

namespace gpuden::cli {

std::string render_status(const Overview& overview);
void print_status_json(const Overview& overview);

}  // namespace gpuden::cli
