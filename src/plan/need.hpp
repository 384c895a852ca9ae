#pragma once

#include <map>

#include "config/settings.hpp"
#include "grant/grant.hpp"
#include "host/host.hpp"
#include "plan/request.hpp"

namespace gpuden::plan {

using host::GpuIndex;

// A request made concrete for one host: `gpu_count` of `candidates`, and `cpu_count` of the allowed CPUs.
struct Need {
  std::vector<GpuIndex> candidates;
  int gpu_count = 0;
  bool one_model = true;
  // A scheduler that only counts GPUs has promised some now, so the job must not wait for a matching set.
  bool mixes_rather_than_waits = false;
  // Inside a grant or a lease, whoever else works on a GPU is entitled to, and waiting would not end.
  bool accepts_busy = false;
  // On a host without a discrete GPU, a job that asks for none is neither given nor denied any.
  bool leaves_masks = false;
  std::vector<GpuIndex> preferred;  // best first
  int cpu_count = 0;
  // Known only once there is an offer.
  std::vector<GpuIndex> own_use;               // busy with nothing but work that the job is meant to join
  std::vector<GpuIndex> reserved;              // by this user
  std::map<GpuIndex, config::Bytes> declared;  // by the sharers that the job could join
  std::map<GpuIndex, std::string> ruled_out;   // why each other GPU is no candidate
};

// Throws if the request can never be met, whatever is free.
Need determine_need(const Request& request, const host::Host& host, const grant::Grant& grant,
                    const config::Settings& settings);

// Whether work outside gpuden keeps the job off a GPU that the ledger offers it.
bool is_taken_outside(const Need& need, const host::Gpu& gpu);

// "2 GPUs and 4 CPUs"
std::string name_counts(int gpus, int cpus);

// The memory that sharers may declare on this GPU.
config::Bytes capacity(const host::Gpu& gpu, const grant::Grant& grant);

// Inside a job, it is the scheduler or the outer run that has applied a limit.
std::optional<int> users_limit(const grant::Grant& grant, const config::Settings& settings);

const config::Exclusion* find_exclusion(const host::Gpu& gpu, const config::Settings& settings);

bool is_drained_by(const host::Gpu& gpu, const config::Drain& drain);
// The latest that applies.
const config::Drain* find_drain(const host::Gpu& gpu, const config::Settings& settings);
// The first of those that have not begun.
const config::Drain* find_next_drain(const host::Gpu& gpu, const config::Settings& settings);

// Whether two GPUs are alike enough for one job to spread over.
inline bool same_model(const host::Gpu& left, const host::Gpu& right) { return left.model == right.model; }

}  // namespace gpuden::plan
