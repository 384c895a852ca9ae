#include "launch/fence.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/private_dev.hpp"
#include "sys/child.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/landlock.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

void confirm(const plan::Fence& fence, bool (*is_closed)(const std::string&)) {
  for (const auto& node : fence.hidden) {
    if (!is_closed(node)) throw sys::Error(format("{} is still open behind the fence", node));
  }
  for (const auto& node : fence.kept)
    sys::checked(access(node.c_str(), R_OK | W_OK), format("use {} behind the fence", node));
}

}  // namespace

void raise_fence(Namespaces& namespaces, const plan::Fence& fence) {
  hide_devices(namespaces, fence.hidden);
  confirm(fence, [](const std::string& node) { return !sys::exists(node); });
}

void raise_fence(plan::Mechanism mechanism, const plan::Fence& fence, const sys::Environment& caller) {
  if (mechanism == plan::Mechanism::namespaces) {
    Namespaces namespaces(caller);
    return raise_fence(namespaces, fence);
  }
  sys::close_with_landlock(fence.hidden);
  confirm(fence, sys::is_refused_by_landlock);
}

FenceTrial try_fence(const plan::Fence& fence, const sys::Environment& caller) {
  Strings refusals;
  for (const plan::Mechanism mechanism : fence.mechanisms) {
    auto refusal = try_in_child([&] { raise_fence(mechanism, fence, caller); });
    if (!refusal) return {.mechanism = mechanism};
    refusals.push_back(std::move(*refusal));
  }
  return {.refusal = sys::join(refusals, "; ")};
}

void load_nvidia_uvm() {
  if (sys::exists("/dev/nvidia-uvm")) return;
  // If the helper is missing or fails, CUDA fails in the same way without a fence.
  const auto load = [] {
    std::array<std::string, 3> words{"nvidia-modprobe", "-u", "-c=0"};
    const std::array<char*, 4> argv{words[0].data(), words[1].data(), words[2].data(), nullptr};
    pid_t helper = 0;
    if (posix_spawnp(&helper, argv[0], nullptr, nullptr, argv.data(), environ) == 0)
      waitpid(helper, nullptr, 0);
    return std::string();
  };
  sys::ask_child(load, 10s);
}

}  // namespace gpuden::launch
