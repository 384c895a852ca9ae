#include "admin/memory_caps.hpp"

#include "guard/protocol.hpp"
#include "sys/child.hpp"
#include "sys/files.hpp"
#include "sys/library.hpp"

namespace gpuden::admin {
namespace {

// As in the nvml.h of CUDA 13.5.
constexpr const char* kSetLimits = "nvmlDeviceSetMemoryLimits_v1";
struct MemoryLimits {
  const char* cgroup;
  unsigned long long soft;
  unsigned long long hard;
};

std::string set_limits(const std::string& gpu, const std::string& folder, std::uint64_t bytes) {
  const sys::Library nvml("libnvidia-ml.so.1");
  void* device = nullptr;
  const bool is_ready = nvml.has(kSetLimits) && nvml.succeeds("nvmlInit_v2") &&
                        nvml.succeeds("nvmlDeviceGetHandleByPciBusId_v2", gpu.c_str(), &device);
  MemoryLimits limits{folder.c_str(), bytes, bytes};
  if (is_ready) nvml.call(kSetLimits, device, &limits);
  return "";
}

// Where this fails, the sharer's keeper still ends one that crowds out another.
void apply(std::string_view line) {
  const auto words = sys::words(line);
  const auto bytes = words.size() == 3 ? sys::to_number<std::uint64_t>(words[2]) : std::nullopt;
  const bool is_mig_instance = bytes && sys::contains(words[0], '+');
  if (!bytes || is_mig_instance) return;
  sys::ask_child([&] { return set_limits(std::string(words[0]), std::string(words[1]), *bytes); }, 10s);
}

}  // namespace

void MemoryCaps::apply_new() {
  const auto before = std::exchange(applied_, {});
  const std::string text = sys::read_file(guard::kSharersFile).value_or("");
  for (const auto line : sys::lines_in(text)) {
    if (!before.contains(line)) apply(line);
    applied_.emplace(line);
  }
}

}  // namespace gpuden::admin
