#include "host/nvml.hpp"

#include "host/nvidia.hpp"
#include "host/nvml_abi.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

using sys::to_number;

std::string describe_failure(std::string_view status) {
  switch (to_number<int>(status).value_or(-1)) {
    case nvml::kNoPermission:
      return "NVML may not open the GPUs";
    case nvml::kDriverNotLoaded:
      return "NVML finds no driver";
    case nvml::kVersionMismatch:
      return "NVML's version differs from the loaded driver's";
    default:
      return format("NVML failed with error {}", status);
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

void apply_fact(Host& host, Gpu& gpu, std::string_view key, std::string_view value) {
  if (key == "uuid" && (is_nvidia_uuid(value) || (gpu.parent && value.starts_with("MIG-")))) gpu.uuid = value;
  if (key == "model" && !gpu.model) gpu.model = value;
  if (key == "minor") gpu.node = nvidia_node(value);
  if (key == "display") gpu.display = value == "1";
  if (key == "memory") gpu.memory = to_number<Bytes>(value);
  if (key == "memory_used") gpu.usage.memory = to_number<Bytes>(value);
  if (key == "load") gpu.usage.load_percent = to_number<int>(value);
  if (key == "capability") gpu.capability = to_number<int>(value);
  if (key == "drawing") gpu.usage.drawing = true;
  if (key == "computing") gpu.usage.computing = parse_processes(value);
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
  if (key == "error" && to_number<int>(value) == nvml::kGpuIsLost) {
    gpu.lost = true;
    gpu.unusable_because = "it has fallen off the bus";
    host.numbering_doubt = format("GPU {} has fallen off the bus", config::number(gpu.index));
  }
}

// `select` gives the card or MIG instance that the following lines describe, or null.
template <typename Select>
void apply_report(Host& host, const std::optional<std::string>& report, Select select) {
  if (!report) {
    host.usage_problem = "NVML crashed or did not answer in time";
    return;
  }
  Gpu* gpu = nullptr;
  sys::PciAddress card;
  for (const auto line : sys::split(*report, '\n')) {
    const auto key = line.substr(0, line.find(' '));
    const auto value = sys::trim(line.substr(key.size()));
    if (key == "absent") host.usage_problem = "NVML (libnvidia-ml.so.1) cannot be loaded";
    if (key == "failed") host.usage_problem = describe_failure(value);
    if (const auto pci = key == "gpu" ? sys::PciAddress::parse(value) : std::nullopt) {
      card = *pci;
      gpu = select(card, "");
    }
    if (key == "instance") gpu = select(card, std::string(value));
    if (gpu != nullptr) apply_fact(host, *gpu, key, value);
  }
}

}  // namespace

void ask_nvml(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  if (gpus.empty() || host.usage_problem) return;
  std::vector<std::string> addresses;
  for (const auto index : gpus) {
    Gpu& gpu = host.gpus.at(config::number(index));
    gpu.usage = {};
    gpu.placement.nvlinks.clear();
    if (!sys::contains(addresses, gpu.pci.text())) addresses.push_back(gpu.pci.text());
  }
  apply_report(host, machine.ask(Probe::nvml, sys::join(addresses, " ")),
               [&](sys::PciAddress pci, const std::string& part) -> Gpu* {
                 for (const auto index : gpus) {
                   if (host.at(index).pci == pci && host.at(index).part == part) return &host.at(index);
                 }
                 return nullptr;
               });
}

void discover_by_nvml(Machine& machine, Host& host) {
  apply_report(host, machine.ask(Probe::nvml, ""), [&](sys::PciAddress pci, const std::string& part) {
    return part.empty() ? &host.gpus.emplace_back(Gpu{.pci = pci}) : nullptr;
  });
}

void discover_mig_instances(Machine& machine, Host& host, const std::vector<GpuIndex>& cards) {
  if (cards.empty() || host.usage_problem) return;
  std::vector<std::string> addresses;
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
  apply_report(host, machine.ask(Probe::nvml, sys::join(addresses, " ")), add);
}

}  // namespace gpuden::host
