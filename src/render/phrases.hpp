#pragma once

#include <array>

#include "state/host_state.hpp"

// The words that all views have for a GPU or a job.
namespace gpuden::render {

constexpr std::array<std::string_view, 7> kGpuStates{"free",     "leased",      "shared", "unmanaged",
                                                     "excluded", "unavailable", "drained"};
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

// "8 ok, 1 failed, 4 running, 17 to go"
std::string describe_counts(const ledger::SweepCounts& counts, bool has_ended);
// "drained: THE ADMIN'S NOTE"
std::string describe_drain(const std::string& note);
// When a booking starts, as a date. Nothing in a snapshot.
std::optional<time_t> start_of(const state::Booking& booking, const state::HostState& state);

}  // namespace gpuden::render
