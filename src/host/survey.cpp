#include "host/survey.hpp"

#include "host/cpus.hpp"
#include "host/vendor.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

// NVIDIA's cards come first and keep nvidia-smi's numbers, whatever else the host has.
void number_gpus(Host& host) {
  // Integrated graphics that cannot serve, or would stand in for a broken card, is no GPU to a job.
  std::erase_if(host.gpus,
                [&](const Gpu& gpu) { return gpu.integrated && (!gpu.reachable || host.driver_problem); });
  std::stable_partition(host.gpus.begin(), host.gpus.end(), [](const Gpu& gpu) { return !gpu.integrated; });
  int rank = 0;
  for (auto& gpu : host.gpus) gpu.index = GpuIndex{rank++};
}

}  // namespace

Host survey(Machine& machine, const sys::Environment& environment, const config::Settings& settings) {
  // The kernel gives its first PID namespace a fixed number.
  constexpr const char* kHostsProcesses = "pid:[4026531836]";
  Host host{.name = machine.name(),
            .ignored_programs = settings.ignore_programs,
            .hides_processes = machine.link("/proc/self/ns/pid").value_or(kHostsProcesses) != kHostsProcesses,
            .is_guarded = machine.is_guarded(),
            .cpus = read_cpus(machine)};
  for (const Vendor* vendor : vendors()) vendor->discover(machine, host);
  number_gpus(host);
  const auto pipes = sys::lookup_filled(environment, "CUDA_MPS_PIPE_DIRECTORY").value_or("/tmp/nvidia-mps");
  host.mps = machine.access(pipes + "/control") == Access::granted;
  return host;
}

void read_bridges(Machine& machine, Host& host) {
  for (auto& gpu : host.gpus) {
    const std::string folder = gpu.sysfs_folder();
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
    const auto near = sys::parse_ranges(machine.read(gpu.sysfs_folder() + "/local_cpulist").value_or(""));
    gpu.placement.near_cpus = near.value_or(std::vector<int>{});
  }
}

Presence read_presence(Machine& machine, const Host& host) {
  Presence presence;
  for (const auto& gpu : host.gpus)
    presence.emplace_back(machine.access(gpu.node.value_or("")) == Access::granted,
                          machine.link(gpu.sysfs_folder() + "/driver").has_value());
  return presence;
}

void note_changes(Machine& machine, Host& host, const Presence& before) {
  const Presence now = read_presence(machine, host);
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (now[i] == before[i]) continue;
    Gpu& gpu = host.gpus[i];
    host.numbering_doubt = format("GPU {} has come or gone", i);
    if (gpu.reachable) gpu.make_unreachable("it has gone while the job waited");
  }
}

}  // namespace gpuden::host
