#pragma once

#include "launch/namespaces.hpp"
#include "plan/fence.hpp"

namespace gpuden::launch {

// Closes the hidden GPUs to this process, and confirms it. After a failure the process is in no state to run
// a job. Landlock must come after any mount.
void raise_fence(plan::Mechanism mechanism, const plan::Fence& fence, const sys::Environment& caller);
// The same by namespaces that the process has entered already.
void raise_fence(Namespaces& namespaces, const plan::Fence& fence);

struct FenceTrial {
  std::optional<plan::Mechanism> mechanism;  // the first that works
  std::string refusal;                       // otherwise, why none does
};

// Tries each in a child.
FenceTrial try_fence(const plan::Fence& fence, const sys::Environment& caller);

// CUDA loads nvidia-uvm on first use through a setuid helper, which has no power behind the fence.
void load_nvidia_uvm();

}  // namespace gpuden::launch
