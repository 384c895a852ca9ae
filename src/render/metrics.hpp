#pragma once

#include "render/phrases.hpp"

namespace gpuden::render {

// In Prometheus's text format.
std::string metrics(const HostStatus& host);

}  // namespace gpuden::render
