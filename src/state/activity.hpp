#pragma once

#include "state/host_state.hpp"

// What the GPUs' holders, and others, are doing with them.
namespace gpuden::state {

// Nothing for a GPU without a lease, or whose use is unknown.
std::optional<bool> is_idle(const HostState& state, const host::Gpu& gpu);
std::optional<config::Bytes> memory_of(const HostState& state, JobPosition job);
std::optional<bool> exceeds_share(const HostState& state, JobPosition job);
// One process for each user who works on the GPU and has no lease of it.
std::vector<Tenant> find_intruders(const HostState& state, const host::Gpu& gpu);

}  // namespace gpuden::state
