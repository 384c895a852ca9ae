#pragma once

#include "cli/situation.hpp"
#include "diagnose/fault.hpp"

namespace gpuden::cli {

// Starts CUDA and OpenCL in children, and tries each free GPU under a mask and behind the fence.
diagnose::Finding self_test(Situation& situation);

}  // namespace gpuden::cli
