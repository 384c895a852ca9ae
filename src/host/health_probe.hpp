#pragma once

#include <string>

namespace gpuden::host {

// A sentence for each GPU that NVML shows to have failing memory. It loads NVML, so only a child may call it.
std::string probe_gpu_health();
// "Xid (PCI:0000:1a:00): 48" for each GPU and number in the kernel's log, if the caller may read that.
std::string probe_kernel_xids();

}  // namespace gpuden::host
