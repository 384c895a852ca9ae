#pragma once

#include <array>

#include "state/host_state.hpp"

// The words that all views have for a GPU or a job.
namespace gpuden::render {

constexpr std::array<std::string_view, 6> kGpuStates{"free",      "leased",   "shared",
                                                     "unmanaged", "excluded", "unavailable"};
inline std::string_view name_of(state::GpuState state) {
  return kGpuStates.at(static_cast<std::size_t>(state));
}

// "GPU 2", "GPUs 0,1", "no GPU".
std::string name_gpus(const std::vector<host::GpuIndex>& gpus);
std::string owner_name(const state::Job& job);

// "free", "USER, 2h10m, python, 50m left", "outside gpuden: USER, pid 4711".
std::string describe_gpu(const state::HostState& state, const host::Gpu& gpu);
// The same as one waiting job sees it.
std::string describe_gpu_for(const state::Job& waiter, const state::HostState& state, const host::Gpu& gpu);

// Completes "it ...": "waits for GPUs that are held, and starts within 2h".
std::string describe_prospect(const state::Prospect& prospect, const state::HostState& state);
// "this host allows each user 2 GPUs at a time"
std::string describe_limit(const state::HostState& state);

}  // namespace gpuden::render
