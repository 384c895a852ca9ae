#include "host/host.hpp"

#include "sys/text.hpp"

namespace gpuden::host {

std::string Gpu::short_name() const {
  std::string text = name();
  for (const std::string_view brand : {"NVIDIA ", "GeForce "}) {
    if (text.starts_with(brand)) text.erase(0, brand.size());
  }
  return text;
}

bool Gpu::in_use() const {
  if (usage.computing && !usage.computing->empty()) return true;
  // Containers and some cards hide the processes. The driver alone holds less than this.
  const bool much_memory = usage.memory && memory && *usage.memory > std::max(*memory / 10, config::kGiB);
  return much_memory && !usage.drawing && !display.value_or(false);
}

bool Gpu::matches(const config::Selector& selector) const {
  if (const auto* wanted = std::get_if<GpuIndex>(&selector.value)) return index == *wanted;
  if (const auto* wanted = std::get_if<sys::PciAddress>(&selector.value)) return pci == *wanted;
  if (const auto* wanted = std::get_if<config::UuidPrefix>(&selector.value)) {
    return uuid && uuid->starts_with(wanted->text);
  }
  return model && sys::contains_ignoring_case(*model, std::get<config::ModelText>(selector.value).text);
}

int Cpus::usable() const {
  const auto count = static_cast<int>(allowed.size());
  return std::min(count, quota.value_or(count));
}

const Gpu* Host::find(sys::PciAddress pci) const {
  const auto found = std::find_if(gpus.begin(), gpus.end(), [&](const Gpu& gpu) { return gpu.pci == pci; });
  return found == gpus.end() ? nullptr : &*found;
}

std::vector<GpuIndex> Host::reachable() const {
  std::vector<GpuIndex> indices;
  for (const auto& gpu : gpus) {
    if (gpu.reachable) indices.push_back(gpu.index);
  }
  return indices;
}

std::string list_indices(const std::vector<GpuIndex>& indices) {
  std::string list;
  for (const auto index : indices) list += (list.empty() ? "" : ",") + std::to_string(config::number(index));
  return list;
}

}  // namespace gpuden::host
