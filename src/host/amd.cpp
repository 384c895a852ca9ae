#include <array>

#include "host/vendor.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr std::string_view kName = "amd";
constexpr const char* kNodes = "/sys/class/kfd/kfd/topology/nodes";
constexpr const char* kProcesses = "/sys/class/kfd/kfd/proc";
constexpr const char* kSharedNode = "/dev/kfd";

// A file of "name number" lines. What it lacks reads as 0, as in the driver's own library.
class Properties {
 public:
  explicit Properties(const std::optional<std::string>& text) : text_("\n" + text.value_or("")) {}

  std::uint64_t operator[](std::string_view name) const {
    const auto start = text_.find(format("\n{} ", name));
    if (start == std::string::npos) return 0;
    const auto value = std::string_view(text_).substr(start + name.size() + 2);
    return sys::to_number<std::uint64_t>(sys::trim(value.substr(0, value.find('\n')))).value_or(0);
  }

 private:
  std::string text_;
};

template <typename Number>
std::optional<Number> read_number(Machine& machine, const std::string& path) {
  return sys::to_number<Number>(sys::trim(machine.read(path).value_or("")));
}

// Recent APUs have no CPU cores in their node, so only the graphics version tells.
bool is_integrated(const Properties& node) {
  constexpr std::array kApus{80001, 90002, 90009, 90012, 100103, 100303, 100305, 100306, 100307, 110003};
  const auto target = static_cast<int>(node["gfx_target_version"]);
  return node["cpu_cores_count"] > 0 || sys::contains(kApus, target) || target / 100 == 1105;
}

std::string read_model(Machine& machine, const Gpu& gpu, const Properties& node) {
  const std::string product(sys::trim(machine.read(gpu.sysfs_folder() + "/product_name").value_or("")));
  if (!product.empty()) return (product.starts_with("AMD") ? "" : "AMD ") + sys::printable(product);
  const auto target = node["gfx_target_version"];
  const auto family =
      target == 0 ? "GPU" : format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100);
  return format("AMD {} [{:04x}]", family, node["device_id"]);
}

Gpu describe(int number, const Properties& node) {
  const auto location = static_cast<unsigned>(node["location_id"]);
  Gpu gpu{.vendor = std::string(kName),
          .pci = {static_cast<unsigned>(node["domain"]), location >> 8 & 0xff, location >> 3 & 0x1f,
                  location & 7},
          .node = format("/dev/dri/renderD{}", node["drm_render_minor"]),
          .runtime_order = number,
          .integrated = is_integrated(node)};
  if (node["unique_id"] != 0) gpu.uuid = format("GPU-{:016x}", node["unique_id"]);
  gpu.placement.fabric = node["hive_id"];
  return gpu;
}

// A card's partitions count up in the function bits of its address, and share its UUID.
void mark_partitions(std::vector<Gpu>& gpus) {
  const auto card_of = [](const Gpu& gpu) { return std::tuple(gpu.pci.domain, gpu.pci.bus, gpu.pci.device); };
  const std::vector<Gpu> before = gpus;
  for (Gpu& gpu : gpus) {
    const auto count = [&](auto alike) { return std::ranges::count_if(before, alike); };
    if (count([&](const Gpu& other) { return other.uuid == gpu.uuid; }) > 1) gpu.uuid.reset();
    if (count([&](const Gpu& other) { return other.pci == gpu.pci; }) > 1)
      gpu.part = sys::base_name(gpu.node.value_or(""));
    gpu.partitioned = count([&](const Gpu& other) { return card_of(other) == card_of(gpu); }) > 1;
  }
}

void check_access(Machine& machine, Host& host, std::vector<Gpu>& gpus) {
  const Access shared = machine.access(kSharedNode);
  std::optional<std::string> locked_node;
  for (Gpu& gpu : gpus) {
    const std::string node = gpu.node.value_or("");
    const Access access = machine.access(node);
    if (access == Access::granted) continue;
    gpu.refuse(access, node);
    if (access == Access::denied && !locked_node) locked_node = node;
    host.confined = host.confined || (access != Access::denied && !gpu.integrated);
  }
  for (Gpu& gpu : gpus) {
    if (gpu.reachable && shared != Access::granted) gpu.refuse(shared, kSharedNode);
    if (gpu.reachable && locked_node) {
      gpu.is_locked = true;
      gpu.make_unreachable(format("ROCm starts on no GPU, since you may not open {}", *locked_node));
    }
    if (gpu.reachable && !gpu.integrated) host.open_nodes.push_back(gpu.node.value_or(""));
  }
}

// A device cgroup also closes its GPUs' topology files. Those GPUs still count towards the host-wide index.
void add_unlisted(Machine& machine, Host& host, std::vector<Gpu>& gpus) {
  for (const auto& name : machine.list("/sys/bus/pci/drivers/amdgpu")) {
    const auto pci = sys::PciAddress::parse(name);
    if (!pci || std::ranges::any_of(gpus, [&](const Gpu& gpu) { return gpu.pci == *pci; })) continue;
    host.confined = true;
    gpus.emplace_back(Gpu{.vendor = std::string(kName), .pci = *pci})
        .make_unreachable("the driver does not list it here");
  }
}

void discover(Machine& machine, Host& host) {
  std::vector<Gpu> gpus;
  std::vector<Properties> nodes;
  bool some_closed = false;
  for (const auto& name : machine.list(kNodes)) {
    const auto number = sys::to_number<int>(name);
    const auto text = machine.read(format("{}/{}/properties", kNodes, name));
    some_closed = some_closed || !text;
    if (const Properties node(text); number && node["simd_count"] > 0)
      gpus.push_back(describe(*number, nodes.emplace_back(node)));
  }
  mark_partitions(gpus);
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    Gpu& gpu = gpus[i];
    // By size and not by count: a card can have a partition fewer than its peers, for lack of render nodes.
    gpu.model = read_model(machine, gpu, nodes[i]) +
                (gpu.partitioned ? format(" {}CU", nodes[i]["simd_count"] / 4) : "");
    gpu.boot_display = machine.read(gpu.sysfs_folder() + "/boot_vga") == "1\n";
  }
  if (!gpus.empty()) check_access(machine, host, gpus);
  if (some_closed) add_unlisted(machine, host, gpus);
  std::ranges::sort(gpus, [](const Gpu& left, const Gpu& right) {
    return std::tie(left.pci, left.runtime_order) < std::tie(right.pci, right.runtime_order);
  });
  sys::append(host.gpus, gpus);
}

std::optional<Bytes> read_memory(Machine& machine, const std::string& node) {
  constexpr std::array<std::uint64_t, 2> kVideoMemory{1, 2};
  Bytes total = 0;
  for (const auto& name : machine.list(node + "/mem_banks")) {
    const Properties bank(machine.read(format("{}/mem_banks/{}/properties", node, name)));
    if (sys::contains(kVideoMemory, bank["heap_type"])) total += bank["size_in_bytes"];
  }
  return total > 0 ? std::optional(total) : std::nullopt;
}

void read_counters(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  const bool lists_processes = machine.access(kProcesses) != Access::absent;
  const auto pids = machine.list(kProcesses);
  for (const auto index : gpus) {
    Gpu& gpu = host.at(index);
    const std::string node = format("{}/{}", kNodes, gpu.runtime_order);
    gpu.memory = read_memory(machine, node);
    gpu.usage = {.drawing = gpu.boot_display};
    if (const auto id = read_number<unsigned>(machine, node + "/gpu_id"); id && lists_processes) {
      auto& processes = gpu.usage.computing.emplace();
      gpu.usage.memory = 0;
      for (const auto& pid : pids) {
        // A process has this file for every GPU, with 0 for those that it does not use.
        const auto used =
            read_number<Bytes>(machine, format("{}/{}/vram_{}", kProcesses, pid, *id)).value_or(0);
        if (used > 0) processes.push_back({sys::to_number<pid_t>(pid).value_or(0), used});
        *gpu.usage.memory += used;
      }
    }
    if (gpu.partitioned) continue;  // the counters below are the whole card's
    if (const auto used = read_number<Bytes>(machine, gpu.sysfs_folder() + "/mem_info_vram_used"))
      gpu.usage.memory = used;
    // Reading the load would wake a sleeping card.
    const bool sleeps = machine.read(gpu.sysfs_folder() + "/power/runtime_status") == "suspended\n";
    gpu.usage.load_percent = sleeps ? 0 : read_number<int>(machine, gpu.sysfs_folder() + "/gpu_busy_percent");
  }
}

// A bad or ambiguous entry ends the list. So does a repeated one for ROCr, while HIP skips it.
std::vector<GpuIndex> filter(const Host& host, const std::vector<GpuIndex>& among, std::string_view mask,
                             bool by_rocr) {
  std::vector<GpuIndex> shown;
  for (const auto raw : sys::split(mask, ',')) {
    const std::string entry = sys::lower(by_rocr ? sys::trim(raw) : raw);
    std::vector<GpuIndex> matches;
    for (std::size_t i = 0; i < among.size(); ++i) {
      const bool by_uuid =
          entry.size() > 4 && sys::lower(host.at(among[i]).uuid.value_or("")).starts_with(entry);
      if (by_uuid || sys::to_number<std::size_t>(entry) == i) matches.push_back(among[i]);
    }
    if (matches.size() != 1 || (by_rocr && sys::contains(shown, matches[0]))) break;
    if (!sys::contains(shown, matches[0])) shown.push_back(matches[0]);
  }
  return shown;
}

std::optional<MaskReading> read_mask(Machine& /*machine*/, const Host& host,
                                     const sys::Environment& environment) {
  MaskReading reading{.gpus = host.counted(kName)};
  const auto take = [&](std::string_view name) {
    auto mask = sys::lookup(environment, name);
    if (mask) reading.quote += format("{}{}='{}'", reading.quote.empty() ? "" : " with ", name, *mask);
    return mask;
  };
  if (const auto mask = take("ROCR_VISIBLE_DEVICES")) reading.gpus = filter(host, reading.gpus, *mask, true);
  // HIP and OpenCL each count among what ROCr has left.
  const std::vector<GpuIndex> left = reading.gpus;
  const char* hips =
      environment.contains("HIP_VISIBLE_DEVICES") ? "HIP_VISIBLE_DEVICES" : "CUDA_VISIBLE_DEVICES";
  for (const auto& mask : {take(hips), take("GPU_DEVICE_ORDINAL")}) {
    if (!mask) continue;
    auto shown = filter(host, left, *mask, false);
    std::erase_if(shown, [&](GpuIndex index) { return !sys::contains(reading.gpus, index); });
    reading.gpus = shown;
  }
  return reading.quote.empty() ? std::nullopt : std::optional(reading);
}

// Only ROCr's mask selects. The others count among what it leaves, and must let all of that through.
Masks show(const Showing& showing) {
  const std::string all = Showing{showing.host, showing.gpus, showing.gpus}.ranks();
  const auto uuids = showing.uuids ? showing.host.list_uuids(showing.gpus) : std::nullopt;
  return {{{"ROCR_VISIBLE_DEVICES", uuids.value_or(showing.ranks())},
           {"HIP_VISIBLE_DEVICES", all},
           {"CUDA_VISIBLE_DEVICES", all},
           {"GPU_DEVICE_ORDINAL", all}}};
}

}  // namespace

// Empty would mean all GPUs to some releases of HIP. Without a cgroup, ROCm is reported to lose every GPU
// when one's device file is absent.
extern const Vendor kAmd{
    .name = kName,
    .mask_variables = "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL",
    .hiding = "ROCR_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1 GPU_DEVICE_ORDINAL=-1",
    .upsetting = "ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES",
    .unlisted_use = "this amdgpu driver does not list its processes",
    .fenced_by_default = false,
    .discover = discover,
    .read_usage = read_counters,
    .read_mask = read_mask,
    .show = show};

}  // namespace gpuden::host
