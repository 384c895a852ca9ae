#pragma once

#include <set>

#include "render/colour.hpp"
#include "state/host_state.hpp"

namespace gpuden::render {

std::string status_text(const state::HostState& state, std::size_t width);
std::string status_json(const state::HostState& state);

// What `status --watch` shows too.
Colour colour_of(state::GpuState state);
std::string job_table(const state::HostState& state, std::size_t width);
// What someone may want to act on. The `recently_busy` are known not to be idle, whatever their load is just
// now.
std::string remarks(const state::HostState& state, std::size_t width,
                    const std::set<host::GpuIndex>& recently_busy = {});

}  // namespace gpuden::render
