#include "host/nvidia.hpp"

#include <array>

#include "host/cpus.hpp"
#include "host/cuda_mask.hpp"
#include "host/nvml.hpp"
#include "host/usage.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr std::string_view kNodePrefix = "/dev/nvidia";
constexpr const char* kControlNode = "/dev/nvidiactl";

std::optional<sys::PciAddress> parse_bus_location(std::string_view text) {
  if (const auto pci = sys::PciAddress::parse(text)) return pci;
  std::string dotted(text);  // "0000:02.00.0"
  if (const auto dot = dotted.find('.'); dot != std::string::npos) dotted[dot] = ':';
  return sys::PciAddress::parse(dotted);
}

// The NVML of these cards' drivers does not know their compute capability.
std::optional<int> capability_by_name(const std::string& model) {
  constexpr std::array<std::pair<std::string_view, int>, 9> kSeries{{{"GTX 4", 20},
                                                                     {"GTX 5", 20},
                                                                     {"GTX 6", 30},
                                                                     {"GTX 76", 30},
                                                                     {"GTX 77", 30},
                                                                     {"GTX 78", 35},
                                                                     {"GTX 750", 50},
                                                                     {"GTX 9", 52},
                                                                     {"GTX 10", 61}}};
  for (const auto& [series, capability] : kSeries) {
    if (sys::has_part(model, series)) return capability;
  }
  return std::nullopt;
}

void read_procfs(Machine& machine, Host& host) {
  const auto names = machine.list("/proc/driver/nvidia/gpus/");
  Strings paths;
  for (const auto& name : names) paths.push_back(format("/proc/driver/nvidia/gpus/{}/information", name));
  const auto texts = machine.read_from_driver(paths);
  for (std::size_t i = 0; i < names.size(); ++i) {
    auto gpu = parse_information(names[i], texts[i].value_or(""));
    if (!gpu) continue;
    if (sys::contains(machine.unanswered(), paths[i])) {
      gpu->unusable_because = "the driver hangs when asked about it";
      host.numbering_doubt = format("the driver did not describe {} in time", names[i]);
      host.usage_problem = {UsageProblem::Kind::no_answer, *host.numbering_doubt};
    }
    host.gpus.push_back(std::move(*gpu));
  }
}

// Where they may, the libraries make a missing device file as they start, and undo a chmod of one. Behind a
// fence, and in containers that NVIDIA's toolkit has set up, they may not.
bool libraries_make_nodes(Machine& machine) {
  if (machine.access("/dev/.gpuden") != Access::absent) return false;
  const std::string parameters = machine.read("/proc/driver/nvidia/params").value_or("");
  return !sys::has_part(parameters, "ModifyDeviceFiles: 0");
}

bool lacks_node(Machine& machine, const Gpu& gpu) {
  if (!gpu.reachable || !gpu.node) return false;
  const Access access = machine.access(*gpu.node);
  return access == Access::absent || access == Access::denied;
}

// NVML's start settles what procfs leaves open, and makes the device files as the job's CUDA would.
void complete_by_nvml(Machine& machine, Host& host) {
  const bool has_control_node = machine.access(kControlNode) != Access::absent;
  std::vector<GpuIndex> unclear;
  bool nodes_may_appear = false;
  for (const auto& gpu : host.gpus) {
    if (!gpu.reachable) continue;
    const bool may_appear = lacks_node(machine, gpu) && libraries_make_nodes(machine);
    const bool lacks_identity =
        !(gpu.uuid && gpu.model) && gpu.node && machine.access(*gpu.node) == Access::granted;
    if (!has_control_node || !gpu.node || may_appear || lacks_identity) unclear.push_back(gpu.index);
    nodes_may_appear = nodes_may_appear || may_appear;
  }
  ask_nvml(machine, host, unclear);
  if (nodes_may_appear && host.usage_problem)
    host.numbering_doubt = "CUDA may yet make or unlock some device files";
}

// A container's /proc may list only its own GPUs. The others still count towards the host-wide index.
void add_unlisted_and_number(Machine& machine, Host& host) {
  for (const auto& name : machine.list("/sys/bus/pci/drivers/nvidia")) {
    const auto pci = sys::PciAddress::parse(name);
    if (!pci || host.find(*pci) != nullptr) continue;
    host.confined = true;
    host.gpus.emplace_back(Gpu{.pci = *pci}).make_unreachable("the driver does not list it here");
  }
  std::ranges::sort(host.gpus, [](const Gpu& left, const Gpu& right) { return left.pci < right.pci; });
  int rank = 0;
  for (auto& gpu : host.gpus) gpu.index = GpuIndex{rank++};
}

void check_access(Machine& machine, Host& host) {
  for (const auto& name : machine.list("/dev")) {
    const auto node = name.starts_with("nvidia") ? nvidia_node(name.substr(6)) : std::nullopt;
    if (node && machine.access(*node) == Access::granted) host.open_nodes.push_back(*node);
  }
  std::ranges::sort(host.open_nodes);
  const auto refuse = [&](Gpu& gpu, const std::string& node) {
    const Access access = machine.access(node);
    if (access != Access::denied) host.confined = true;
    gpu.refuse(access, node);
  };
  const bool controllable = machine.access(kControlNode) == Access::granted;
  std::size_t unclaimed_nodes = host.open_nodes.size();
  std::vector<Gpu*> without_node;
  for (auto& gpu : host.gpus) {
    const bool open = gpu.node && sys::contains(host.open_nodes, *gpu.node);
    if (open && unclaimed_nodes > 0) --unclaimed_nodes;
    if (!gpu.reachable) continue;
    if (!controllable) {
      refuse(gpu, kControlNode);
    } else if (!gpu.node) {
      without_node.push_back(&gpu);
    } else if (!open) {
      refuse(gpu, *gpu.node);
    }
  }
  if (unclaimed_nodes >= without_node.size()) return;
  for (Gpu* gpu : without_node)
    gpu->make_unreachable("its device file is unknown, and some cannot be opened");
  if (unclaimed_nodes > 0) host.numbering_doubt = "not every device file can be matched to a GPU";
}

std::string mig_folder(const Gpu& gpu) {
  return format("/proc/driver/nvidia/capabilities/gpu{}/mig",
                sys::replace_all(gpu.node.value_or(""), kNodePrefix, ""));
}

// One for the GPU instance and one for the compute instance.
void find_access_nodes(Machine& machine, Host& host, Gpu& instance) {
  std::string folder = mig_folder(instance);
  for (const auto level : sys::split(instance.part, '.')) {
    folder += format("/{}", level);
    const std::string text = machine.read(folder + "/access").value_or("");
    const auto words = sys::words(text);
    if (words.size() < 2 || words[0] != "DeviceFileMinor:" || !instance.parent) continue;
    const std::string node = format("/dev/nvidia-caps/nvidia-cap{}", words[1]);
    instance.parent->access_nodes.push_back(node);
    // They are read-only, so being denied writing means nothing.
    if (machine.access(node) != Access::absent && !sys::contains(host.open_nodes, node))
      host.open_nodes.push_back(node);
  }
}

void check_mig(Machine& machine, Host& host) {
  if (machine.access("/dev/nvidia-caps") == Access::absent) return;
  std::vector<GpuIndex> divided;
  for (auto& gpu : host.gpus) {
    if (!gpu.reachable || !gpu.node) continue;

    for (const auto& name : machine.list(mig_folder(gpu))) {
      gpu.has_mig_instance = gpu.has_mig_instance || name.starts_with("gi");
      if (gpu.has_mig_instance) mark_mig(host, gpu);
    }
    if (gpu.has_mig_instance) divided.push_back(gpu.index);
  }
  discover_mig_instances(machine, host, divided);
  for (auto& gpu : host.gpus) {
    if (gpu.parent) find_access_nodes(machine, host, gpu);
  }
  for (const auto index : divided) {
    const auto instances = host.leasable({index});
    host.at(index).unusable_because =
        instances[0] == index
            ? "it is in MIG mode, and " +
                  (host.usage_problem ? host.usage_problem->text : "NVML shows you none of its instances")
            : "it is divided into the MIG instances " + list_indices(instances);
  }
}

std::optional<DriverProblem> describe_driverless_hardware(Machine& machine) {
  auto addresses = machine.list("/sys/bus/pci/devices");
  std::ranges::sort(addresses);
  for (const auto& address : addresses) {
    const std::string device = "/sys/bus/pci/devices/" + address;
    if (!machine.read(device + "/vendor").value_or("").starts_with("0x10de")) continue;
    if (!machine.read(device + "/class").value_or("").starts_with("0x03")) continue;
    const auto driver = machine.link(device + "/driver");
    using enum DriverProblem::Kind;
    if (!driver)
      return DriverProblem{not_loaded, format("the NVIDIA GPU at {} has no driver loaded", address)};
    const auto name = sys::base_name(*driver);
    return DriverProblem{name == kNvidiaName ? not_loaded : other_driver,
                         format("the NVIDIA GPU at {} is held by the driver '{}'", address, name)};
  }
  return std::nullopt;
}

// NVML's start loads the module, on a host that loads it on first use.
void discover_after_loading(Machine& machine, Host& host) {
  if (!describe_driverless_hardware(machine)) return;
  machine.ask(Probe::nvml, "");
  read_procfs(machine, host);
  if (host.gpus.empty()) host.driver_problem = describe_driverless_hardware(machine);
}

// WSL2 reaches Windows' GPUs through one device file. NVML lists NVIDIA's, and counts the desktop's memory.
void discover_in_wsl(Machine& machine, Host& host) {
  discover_by_nvml(machine, host);
  for (auto& gpu : host.gpus) {
    gpu.node.reset();
    gpu.shares_memory = true;
  }
  add_unlisted_and_number(machine, host);
  if (host.gpus.empty()) host.unlisted_hardware = "WSL2's /dev/dxg is there, but NVML lists no GPU";
  if (host.gpus.empty()) host.usage_problem.reset();
}

bool is_jetson(Machine& machine) {
  return machine.access("/dev/nvgpu/igpu0") != Access::absent ||
         machine.access("/dev/nvhost-gpu") != Access::absent;
}

// Its one GPU is not on PCI, and has another driver.
Gpu describe_jetson(Machine& machine) {
  const std::string board = machine.read("/proc/device-tree/model").value_or("NVIDIA Jetson");
  return {.model = sys::printable(board.substr(0, board.find('\0'))),
          .memory = read_hosts_memory(machine),
          .has_started = true,
          .shares_memory = true};
}

}  // namespace

bool is_nvidia_uuid(std::string_view text) {
  return text.starts_with("GPU-") && text.size() > 4 &&
         text.find_first_not_of("0123456789abcdef-", 4) == std::string_view::npos;
}

std::optional<std::string> nvidia_node(std::string_view minor) {
  if (!sys::to_number<unsigned>(minor)) return std::nullopt;
  return std::string(kNodePrefix) + std::string(minor);
}

void mark_mig(Host& host, Gpu& gpu) {
  gpu.mig_mode = true;
  if (!gpu.has_mig_instance) gpu.unusable_because = "it is in MIG mode and has no instance";
  host.numbering_doubt = "a GPU is in MIG mode";
}

std::optional<Gpu> parse_information(std::string_view folder, std::string_view text) {
  Gpu gpu;
  auto pci = sys::PciAddress::parse(folder);
  for (const auto line : sys::lines_in(text)) {
    const auto colon = line.find(':');
    const auto key = sys::trim(line.substr(0, colon));
    const auto value = sys::trim(line.substr(colon + 1));
    if (key == "Model" && !value.empty() && value != "Unknown") gpu.model = sys::printable(value);
    if (key == "GPU UUID" && is_nvidia_uuid(value)) gpu.uuid = value;
    // It is all question marks until the GPU has started.
    if (key == "Video BIOS" && !value.empty()) gpu.has_started = !sys::contains(value, '?');
    if (key == "Device Minor") gpu.node = nvidia_node(value);
    if (key == "Bus Location" && !pci) pci = parse_bus_location(value);
    if ((key == "GPU Excluded" || key == "Blacklisted") && value == "Yes") {
      gpu.make_unreachable("the driver is set to exclude it");
    }
  }
  if (!pci) return std::nullopt;
  gpu.pci = *pci;
  gpu.capability = capability_by_name(gpu.name());
  return gpu;
}

void discover_nvidia(Machine& machine, Host& host) {
  read_procfs(machine, host);
  if (host.gpus.empty() && machine.access("/dev/dxg") != Access::absent)
    return discover_in_wsl(machine, host);
  if (host.gpus.empty() && is_jetson(machine)) return host.gpus.push_back(describe_jetson(machine));
  if (host.gpus.empty() && machine.access(kControlNode) != Access::absent) discover_by_nvml(machine, host);
  if (host.gpus.empty()) discover_after_loading(machine, host);
  if (host.gpus.empty()) return;
  add_unlisted_and_number(machine, host);
  complete_by_nvml(machine, host);
  check_access(machine, host);
  check_mig(machine, host);
  if (machine.access("/dev/nvidia-modeset") == Access::absent) return;  // every display server needs it
  for (auto& gpu : host.gpus) gpu.boot_display = machine.read(gpu.sysfs_folder() + "/boot_vga") == "1\n";
}

void find_failed_cards(Machine& machine, Host& host) {
  auto doubtful = host.counted(kNvidiaName);
  if (doubtful.size() < 2) return;
  std::erase_if(doubtful, [&](GpuIndex index) { return host.at(index).has_started; });
  read_usage(machine, host, doubtful);
}

// Unset means all GPUs.
extern const Vendor kNvidia{.name = kNvidiaName,
                            .mask_variables = "CUDA_VISIBLE_DEVICES",
                            .hiding = "CUDA_VISIBLE_DEVICES=-1",
                            .unlisted_use = "NVML does not list this GPU's processes",
                            .discover = discover_nvidia,
                            .read_usage = ask_nvml,
                            .read_mask = read_cuda_mask,
                            .show = write_cuda_mask};

}  // namespace gpuden::host
