#pragma once

#include "host/vendor.hpp"

namespace gpuden::host {

// The GPUs that CUDA shows for this CUDA_VISIBLE_DEVICES, when it counts them in `order`.
std::vector<GpuIndex> apply_cuda_mask(std::string_view mask, const Host& host,
                                      const std::vector<GpuIndex>& order);

// The reachable GPUs in the order that CUDA gives them without CUDA_DEVICE_ORDER, if that can be told.
std::optional<std::vector<GpuIndex>> fastest_first(Machine& machine, const Host& host);

std::optional<MaskReading> read_cuda_mask(Machine& machine, const Host& host,
                                          const sys::Environment& environment);
Masks write_cuda_mask(const Showing& showing);

}  // namespace gpuden::host
