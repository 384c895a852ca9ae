#pragma once

#include <string_view>

#include "grant/grant.hpp"
#include "host/machine.hpp"
#include "sys/environment.hpp"

namespace gpuden::grant {

// The GPUs that CUDA shows for this CUDA_VISIBLE_DEVICES, when it counts them in `order`.
std::vector<host::GpuIndex> apply_cuda_mask(std::string_view mask, const host::Host& host,
                                            const std::vector<host::GpuIndex>& order);

// The caller's own mask, if there is one.
std::optional<Limit> read_cuda_mask(host::Machine& machine, const host::Host& host,
                                    const sys::Environment& environment);

}  // namespace gpuden::grant
