#pragma once

#include "host/vendor.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {

using host::Masks;

sys::Environment hide_every_gpu();

// Other vendors' masks, which a job on `gpus` must not inherit.
Strings upsetting_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus);
// Shows the job `gpus`, and hides the host's others, whatever their vendor. `hidden` has the device files
// that a fence takes away.
Masks make_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus, bool uuids,
                 const Strings& hidden = {});

}  // namespace gpuden::plan
