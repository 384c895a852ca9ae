#pragma once

#include "host/host.hpp"
#include "plan/need.hpp"

namespace gpuden::plan {

// How well two GPUs can talk, nearest first.
enum class Link { nvlink, pcie_switch, host_bridge, numa_node, system };
Link link_between(const host::Host& host, const host::Gpu& left, const host::Gpu& right);

// The best `need.gpu_count` of the candidates in `free`, ascending: reserved, fullest if shared, idle,
// preferred, fewest displays, then the nearest worst pair, the nearest overall, the most NVLinks, and the
// lowest indices.
std::optional<std::vector<GpuIndex>> choose_gpus(const Need& need, const host::Host& host,
                                                 const std::vector<GpuIndex>& free);

// `count` of `free`, ascending: near the GPUs in equal shares, and whole cores before parts of one.
std::vector<int> choose_cpus(int count, const host::Host& host, const std::vector<GpuIndex>& gpus,
                             std::vector<int> free);

}  // namespace gpuden::plan
