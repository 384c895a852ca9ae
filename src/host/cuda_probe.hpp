#pragma once

#include <string>

namespace gpuden::host {

// Loads libcuda into this process, so only a child may call it. One PCI address a line, in the order that
// CUDA gives the GPUs by default; empty if CUDA does not start.
std::string probe_cuda_order();

}  // namespace gpuden::host
