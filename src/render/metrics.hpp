#pragma once

#include "state/host_state.hpp"

namespace gpuden::render {

// In Prometheus's text format.
std::string metrics(const state::HostState& state);

}  // namespace gpuden::render
