#include "host/nvml.hpp"

#include "host/cpus.hpp"
#include "host/nvidia.hpp"
#include "host/nvml_abi.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

using sys::to_number;

UsageProblem describe_failure(std::string_view status) {
  using enum UsageProblem::Kind;
  switch (to_number<int>(status).value_or(-1)) {
    case nvml::kNoPermission:
      return {failed, "NVML may not open the GPUs"};
    case nvml::kDriverNotLoaded:
      return {failed, "NVML finds no driver"};
    case nvml::kVersionMismatch:
      return {version_mismatch, "NVML's version differs from the loaded driver's"};
    case nvml::kNoResources:
      return {failed, "NVML cannot open enough files"};
    default:
      return {failed, format("NVML failed with error {}", status)};
  }
}

std::vector<GpuProcess> parse_processes(std::string_view text) {
  std::vector<GpuProcess> processes;
  for (const auto entry : sys::words(text)) {
    const auto fields = sys::split(entry, ':');
    processes.push_back({.pid = to_number<pid_t>(fields[0]).value_or(0),
                         .memory = fields.size() > 1 ? to_number<Bytes>(fields[1]) : std::nullopt});
  }
  return processes;
}

// A process that both computes and draws is in both of NVML's lists.
void add_graphics(std::vector<GpuProcess>& processes, std::string_view text) {
  for (const GpuProcess& drawing : parse_processes(text)) {
    const auto is_same = [&](const GpuProcess& process) { return process.pid == drawing.pid; };
    const auto known = std::ranges::find_if(processes, is_same);
    (known != processes.end() ? *known : processes.emplace_back(drawing)).draws = true;
  }
}

void apply_use(Gpu& gpu, std::string_view key, std::string_view value) {
  // Without the driver's reserve an idle card shows a few MiB, and a CUDA context takes hundreds.
  constexpr Bytes kIdleCard = 200 * config::kMiB;
  Usage& usage = gpu.usage;
  if (key == "memory_used") usage.memory = to_number<Bytes>(value);
  if (key == "memory_reserved") usage.memory_at_rest = kIdleCard;
  if (key == "load") usage.load_percent = to_number<int>(value);
  if (key == "drawing") usage.drawing = true;
  if (key == "computing") usage.computing = parse_processes(value);
  if (key == "graphics" && usage.computing) add_graphics(*usage.computing, value);
}

void apply_error(Machine& machine, Host& host, Gpu& gpu, std::optional<int> error) {
  if (error == nvml::kGpuIsLost) {
    gpu.lost = true;
    gpu.unusable_because = "it has fallen off the bus";
    host.numbering_doubt = format("GPU {} has fallen off the bus", config::number(gpu.index));
  }
  // NVML says the same of a GPU that it may not open. CUDA leaves out both kinds, and renumbers the rest.
  if (error == nvml::kNotFound && gpu.node && machine.access(*gpu.node) == Access::granted) {
    gpu.failed_to_start = true;
    gpu.make_unreachable("the driver has failed to start it");
  }
}

// GB10 and Jetson have none but the host's. Grace's is also a NUMA node, and holds page cache.
void apply_shared_memory(Machine& machine, Gpu& gpu, std::string_view key) {
  if (key == "no_own_memory" && !gpu.parent) {
    gpu.shares_memory = true;
    gpu.memory = read_hosts_memory(machine);
  }
  if (key != "memory_used" || gpu.shares_memory || !(gpu.usage.memory > config::kGiB)) return;
  const auto is_grace = [&](std::string_view chip) { return gpu.name().find(chip) != std::string::npos; };
  const std::string path = format("/proc/driver/nvidia/gpus/{}/numa_status", gpu.pci.text());
  gpu.shares_memory = is_grace("GH200") || is_grace("GB200") || is_grace("GB300") ||
                      sys::contains(sys::words(machine.read(path).value_or("")), "online");
}

void apply_fact(Host& host, Gpu& gpu, std::string_view key, std::string_view value) {
  if (key == "uuid" && (is_nvidia_uuid(value) || (gpu.parent && value.starts_with("MIG-")))) gpu.uuid = value;
  if (key == "model" && !gpu.model) gpu.model = value;
  if (key == "minor") gpu.node = nvidia_node(value);
  if (key == "display") gpu.display = value == "1";
  if (key == "memory") gpu.memory = to_number<Bytes>(value);
  if (key == "capability") gpu.capability = to_number<int>(value);
  if (key == "fabric_ready") gpu.fabric_ready = value == "1";
  if (key == "mig" && value == "1") mark_mig(host, gpu);
  if (key == "compute_mode" && to_number<unsigned>(value) == nvml::kComputeProhibited) {
    gpu.unusable_because = "its compute mode is Prohibited";
    gpu.compute_mode = ComputeMode::prohibited;
  } else if (key == "compute_mode" && value != "0") {
    gpu.compute_mode = ComputeMode::exclusive;
  }
  if (const auto remote = key == "nvlink" ? sys::PciAddress::parse(value) : std::nullopt) {
    ++gpu.placement.nvlinks[*remote];
  }
}

// `select` gives the card or MIG instance that the following lines describe, or null. It returns how many
// GPUs NVML has started, if it says.
template <typename Select>
std::optional<int> ask(Machine& machine, Host& host, const Strings& addresses, Select select) {
  const auto report = machine.ask(Probe::nvml, sys::join(addresses, " "));
  if (!report) {
    host.usage_problem = {UsageProblem::Kind::no_answer, "NVML crashed or did not answer in time"};
    return std::nullopt;
  }
  std::optional<int> started;
  Gpu* gpu = nullptr;
  sys::PciAddress card;
  for (const auto line : sys::lines_in(*report)) {
    const auto key = line.substr(0, line.find(' '));
    const auto value = sys::trim(line.substr(key.size()));
    if (key == "absent")
      host.usage_problem = {UsageProblem::Kind::failed, "NVML (libnvidia-ml.so.1) cannot be loaded"};
    if (key == "failed") host.usage_problem = describe_failure(value);
    if (key == "count") started = to_number<int>(value);
    if (const auto pci = key == "gpu" ? sys::PciAddress::parse(value) : std::nullopt) {
      card = *pci;
      gpu = select(card, "");
    }
    if (key == "instance") gpu = select(card, std::string(value));
    if (gpu == nullptr) continue;
    apply_fact(host, *gpu, key, value);
    apply_use(*gpu, key, value);
    apply_shared_memory(machine, *gpu, key);
    if (key == "error") apply_error(machine, host, *gpu, to_number<int>(value));
  }
  return started;
}

std::optional<int> ask_about(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  Strings addresses;
  for (const auto index : gpus) {
    Gpu& gpu = host.at(index);
    gpu.placement.nvlinks.clear();
    if (!sys::contains(addresses, gpu.pci.text())) addresses.push_back(gpu.pci.text());
  }
  return ask(machine, host, addresses, [&](sys::PciAddress pci, const std::string& part) -> Gpu* {
    for (const auto index : gpus) {
      if (host.at(index).pci == pci && host.at(index).part == part) return &host.at(index);
    }
    return nullptr;
  });
}

// A GPU that has failed to start shifts the numbers of all later ones, so it matters whoever has it.
void account_for_every_card(Machine& machine, Host& host, int started, const std::vector<GpuIndex>& asked) {
  auto others = host.counted(kNvidiaName);
  const bool some_missing = started < std::ssize(others);
  if (some_missing && machine.is_narrowed()) return;
  for (const auto index : others) host.at(index).has_started = true;
  std::erase_if(others, [&](GpuIndex index) { return sys::contains(asked, index); });
  if (some_missing && !others.empty()) ask_about(machine, host, others);
}

}  // namespace

void ask_nvml(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  for (const auto index : gpus) host.at(index).usage = {};
  if (gpus.empty() || host.usage_problem) return;
  if (const auto started = ask_about(machine, host, gpus))
    account_for_every_card(machine, host, *started, gpus);
}

void discover_by_nvml(Machine& machine, Host& host) {
  ask(machine, host, {}, [&](sys::PciAddress pci, const std::string& part) {
    return part.empty() ? &host.gpus.emplace_back(Gpu{.pci = pci, .has_started = true}) : nullptr;
  });
}

void discover_mig_instances(Machine& machine, Host& host, const std::vector<GpuIndex>& cards) {
  if (cards.empty() || host.usage_problem) return;
  Strings addresses;
  addresses.reserve(cards.size());
  for (const auto index : cards) addresses.push_back(host.at(index).pci.text());
  const auto add = [&](sys::PciAddress pci, const std::string& part) -> Gpu* {
    const Gpu* card = host.find(pci);
    if (part.empty() || card == nullptr || !sys::contains(cards, card->index)) return nullptr;
    return &host.gpus.emplace_back(Gpu{.index = GpuIndex{static_cast<int>(host.gpus.size())},
                                       .pci = pci,
                                       .uuid = old_mig_uuid(card->uuid.value_or(""), part),
                                       .node = card->node,
                                       .part = part,
                                       .parent = MigParent{card->index, card->uuid}});
  };
  ask(machine, host, addresses, add);
}

}  // namespace gpuden::host
