#include "host/idle.hpp"

#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr const char* kRegisteredFolder = "/proc/driver/nvidia-uvm/gpus";

std::optional<int> count_references(Machine& machine, const std::string& module) {
  return sys::to_number<int>(sys::trim(machine.read("/sys/module/" + module + "/refcnt").value_or("")));
}

// Desktops and renderers do without nvidia-uvm, but open nvidia-modeset, and each opening is a reference to
// it.
bool may_anyone_draw(Machine& machine) {
  const auto references = count_references(machine, "nvidia_modeset");
  return references > 0 && references > std::ssize(machine.list("/sys/module/nvidia_modeset/holders"));
}

bool is_cuda_unused(Machine& machine) {
  if (const auto references = count_references(machine, "nvidia_uvm")) return references == 0;
  // The module is loaded at CUDA's first use.
  return count_references(machine, "nvidia") && machine.access("/sys/module/nvidia_uvm") == Access::absent;
}

// A card that is cold among started ones may have failed to start, or be lost. Only NVML can tell.
bool is_beyond_doubt(const Gpu& gpu, const Host& host) {
  const auto has_started = [](const Gpu& other) { return other.has_started; };
  const bool stands_out = gpu.is_cold && std::any_of(host.gpus.begin(), host.gpus.end(), has_started);
  return gpu.vendor == kNvidiaName && gpu.uuid && !gpu.parent && !stands_out;
}

}  // namespace

// Each CUDA process holds nvidia-uvm open, and registers with it every GPU that it can see. The module has a
// folder for each of those, whose name ends in the UUID.
std::vector<GpuIndex> find_idle_by_kernel(Machine& machine, const Host& host, std::vector<GpuIndex> gpus) {
  std::erase_if(gpus, [&](GpuIndex index) { return !is_beyond_doubt(host.at(index), host); });
  if (gpus.empty() || may_anyone_draw(machine)) return {};
  if (is_cuda_unused(machine)) return gpus;

  const std::vector<std::string> registered = machine.list(kRegisteredFolder);
  std::vector<GpuIndex> taken;
  for (const Gpu& gpu : host.gpus) {
    const auto names_it = [&](const std::string& name) { return gpu.uuid && name.ends_with(*gpu.uuid); };
    if (std::any_of(registered.begin(), registered.end(), names_it)) taken.push_back(gpu.index);
  }
  // Someone uses CUDA, so a list that names none of our GPUs is not one that we can read.
  if (taken.empty()) return {};
  std::erase_if(gpus, [&](GpuIndex index) { return sys::contains(taken, index); });
  return gpus;
}

void note_idle(Host& host, const std::vector<GpuIndex>& gpus) {
  for (const GpuIndex index : gpus) host.at(index).usage = {.computing = std::vector<GpuProcess>()};
  for (Gpu& gpu : host.gpus) gpu.has_started = gpu.has_started || !gpu.is_cold;
}

}  // namespace gpuden::host
