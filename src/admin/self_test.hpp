#pragma once

#include "state/checkup.hpp"

namespace gpuden::admin {

// The acceptance test for hardware. On each free GPU it runs a kernel, under a mask and behind the fence, and
// checks what gpuden assumes of the driver. It also starts OpenCL.
diagnose::Finding self_test(const state::Checkup& checkup);

}  // namespace gpuden::admin
