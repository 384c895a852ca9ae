#include "host/survey.hpp"

#include "host/cpus.hpp"
#include "host/nvidia.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

std::string sysfs_folder(const Gpu& gpu) { return "/sys/bus/pci/devices/" + gpu.pci.text(); }

}  // namespace

Host survey(Machine& machine, const sys::Environment& environment) {
  Host host{.name = machine.name(), .cpus = read_cpus(machine)};
  discover_nvidia(machine, host);
  if (machine.access("/dev/nvidia-modeset") != Access::absent) {  // every display server needs it
    for (auto& gpu : host.gpus) gpu.boot_display = machine.read(sysfs_folder(gpu) + "/boot_vga") == "1\n";
  }
  const auto pipes = sys::lookup_filled(environment, "CUDA_MPS_PIPE_DIRECTORY").value_or("/tmp/nvidia-mps");
  host.mps = machine.access(pipes + "/control") == Access::granted;
  return host;
}

void read_bridges(Machine& machine, Host& host) {
  for (auto& gpu : host.gpus) {
    const std::string folder = sysfs_folder(gpu);
    const std::string path = machine.link(folder).value_or("");
    auto& bridges = gpu.placement.bridges;
    bridges.clear();
    for (const auto part : sys::split(path, '/')) {
      if (!bridges.empty() || part.starts_with("pci")) bridges.emplace_back(part);
    }
    if (!bridges.empty()) bridges.pop_back();
    const auto node = sys::to_number<int>(sys::trim(machine.read(folder + "/numa_node").value_or("")));
    if (node >= 0) gpu.placement.numa_node = node;
  }
}

void read_near_cpus(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  for (const auto index : gpus) {
    Gpu& gpu = host.gpus.at(config::number(index));
    const auto near = sys::parse_ranges(machine.read(sysfs_folder(gpu) + "/local_cpulist").value_or(""));
    gpu.placement.near_cpus = near.value_or(std::vector<int>{});
  }
}

}  // namespace gpuden::host
