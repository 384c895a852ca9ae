#pragma once

#include "host/machine.hpp"

namespace gpuden::host {

// Those of these NVIDIA cards that the kernel shows to be idle. That takes microseconds, where NVML takes
// tens of milliseconds, and on a cold host seconds. If the kernel does not say, there are none.
std::vector<GpuIndex> find_idle_by_kernel(Machine& machine, const Host& host, std::vector<GpuIndex> gpus);
// Sets their usage as NVML would, and takes the kernel's word that the cards have started.
void note_idle(Host& host, const std::vector<GpuIndex>& gpus);

}  // namespace gpuden::host
