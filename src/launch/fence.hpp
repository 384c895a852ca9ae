#pragma once

#include "launch/namespaces.hpp"
#include "plan/plan.hpp"

namespace gpuden::launch {

// Gives this process a read-only /dev without the hidden GPUs, and confirms it. After a failure the process
// is in no state to run a job.
void raise_fence(Namespaces& namespaces, const plan::Fence& fence);
void raise_fence(const plan::Fence& fence, const sys::Environment& caller);

// Tries it in a child. The reason, if it fails.
std::optional<std::string> try_fence(const plan::Fence& fence, const sys::Environment& caller);

// CUDA loads nvidia-uvm on first use through a setuid helper, which has no power behind the fence.
void load_nvidia_uvm();

}  // namespace gpuden::launch
