#include "host/host.hpp"

#include "sys/text.hpp"

namespace gpuden::host {

std::string Gpu::short_name() const {
  std::string text = name();
  for (const std::string_view brand : {"NVIDIA ", "GeForce ", "AMD "}) {
    if (text.starts_with(brand)) text.erase(0, brand.size());
  }
  return text;
}

bool Gpu::in_use() const {
  if (usage.computing && !usage.computing->empty()) return true;
  return usage.memory && usage.memory_at_rest && *usage.memory > usage.ignored_memory + *usage.memory_at_rest;
}

config::Selector Gpu::lasting_name() const {
  const bool has_own_address = part.empty() && (!mig_mode || !uuid);
  if (has_own_address) return {pci, pci.text()};
  return config::parse_gpu_ids(uuid.value_or(std::to_string(config::number(index)))).front();
}

bool Gpu::matches(const config::Selector& selector) const {
  if (const auto* wanted = std::get_if<GpuIndex>(&selector.value)) return index == *wanted;
  if (const auto* wanted = std::get_if<sys::PciAddress>(&selector.value)) return pci == *wanted && !parent;
  if (const auto* wanted = std::get_if<config::UuidPrefix>(&selector.value)) {
    return has_uuid_prefix(wanted->text);
  }
  return model && sys::contains_ignoring_case(*model, std::get<config::ModelText>(selector.value).text);
}

int Cpus::usable() const {
  const auto count = static_cast<int>(allowed.size());
  return std::min(count, quota.value_or(count));
}

const Gpu* Host::find(sys::PciAddress pci) const {
  const auto found =
      std::ranges::find_if(gpus, [&](const Gpu& gpu) { return gpu.pci == pci && !gpu.parent; });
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

bool Gpu::has_uuid_prefix(std::string_view prefix) const {
  if (parent && prefix == old_mig_uuid(parent->uuid.value_or(""), part)) return true;
  return uuid && uuid->starts_with(prefix);
}

bool Gpu::falls_under(const config::Selector& selector) const {
  return matches(selector) ||
         (parent && Gpu{.index = parent->index, .pci = pci, .uuid = parent->uuid}.matches(selector));
}

std::string Gpu::sysfs_folder() const {
  sys::PciAddress card = pci;
  if (partitioned) card.function = 0;
  return "/sys/bus/pci/devices/" + card.text();
}

void Gpu::refuse(Access access, const std::string& path) {
  is_locked = access != Access::absent;
  make_unreachable((is_locked ? "you may not open " : "there is no ") + path);
}

void Gpu::make_unreachable(std::string reason) {
  reachable = false;
  unusable_because = std::move(reason);
}

bool Host::has(std::string_view vendor) const {
  return std::ranges::any_of(gpus, [&](const Gpu& gpu) { return gpu.vendor == vendor; });
}

std::vector<GpuIndex> Host::counted(std::string_view vendor) const {
  std::vector<GpuIndex> indices = reachable();
  std::erase_if(indices, [&](GpuIndex index) { return at(index).vendor != vendor || at(index).parent; });
  std::ranges::stable_sort(indices, [&](GpuIndex left, GpuIndex right) {
    return at(left).runtime_order < at(right).runtime_order;
  });
  return indices;
}

std::vector<GpuIndex> Host::leasable(const std::vector<GpuIndex>& indices) const {
  std::vector<GpuIndex> found;
  for (const auto index : indices) {
    const std::size_t before = found.size();
    for (const auto& gpu : gpus) {
      if (gpu.parent && gpu.parent->index == index) found.push_back(gpu.index);
    }
    if (found.size() == before) found.push_back(index);
  }
  return found;
}

int Host::shares() const {
  const auto counts = [](const Gpu& gpu) { return !gpu.integrated && !gpu.has_mig_instance; };
  return std::max(1, static_cast<int>(std::ranges::count_if(gpus, counts)));
}

std::optional<std::string> Host::list_uuids(const std::vector<GpuIndex>& indices) const {
  Strings uuids;
  for (const auto index : indices) {
    const auto& uuid = at(index).uuid;
    if (!uuid) return std::nullopt;
    uuids.push_back(*uuid);
  }
  return sys::join(uuids, ",");
}

std::string old_mig_uuid(const std::string& card, const std::string& part) {
  return "MIG-" + card + sys::replace_all(sys::replace_all(part, "gi", "/"), ".ci", "/");
}

}  // namespace gpuden::host
