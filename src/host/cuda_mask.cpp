#include "host/cuda_mask.hpp"

#include <cctype>
#include <cstdlib>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

bool names_uuids(std::string_view mask) { return mask.starts_with("GPU-") || mask.starts_with("MIG-"); }

// CUDA reads it as strtoul does and keeps 32 bits, so " 1gpu2" is 1 and "0-2" is 0.
std::optional<GpuIndex> by_number(std::string_view entry, const std::vector<GpuIndex>& order) {
  const std::string text(entry);
  char* end = nullptr;
  const auto position = static_cast<std::uint32_t>(std::strtoull(text.c_str(), &end, 10));
  return end != text.c_str() && position < order.size() ? std::optional(order[position]) : std::nullopt;
}

// CUDA takes up to 32 hexadecimal digits in either letter case, each with one dash after it or none, and
// ignores whatever follows.
std::string digits_of_uuid(std::string_view uuid) {
  constexpr std::size_t kAllDigits = 32;
  std::string digits;
  uuid.remove_prefix(std::min(uuid.size(), std::string_view("GPU-").size()));
  while (digits.size() < kAllDigits && !uuid.empty() &&
         std::isxdigit(static_cast<unsigned char>(uuid[0])) != 0) {
    digits += uuid[0];
    uuid.remove_prefix(uuid.substr(1).starts_with('-') ? 2 : 1);
  }
  return sys::lower(digits);
}

bool has_uuid(const Gpu& gpu, std::string_view entry) {
  if (gpu.parent && gpu.has_uuid_prefix(entry)) return true;
  const std::string digits = digits_of_uuid(entry);
  const std::string own = gpu.uuid.value_or("");
  return !digits.empty() && own.starts_with(entry.substr(0, 4)) && digits_of_uuid(own).starts_with(digits);
}

std::optional<GpuIndex> by_uuid(std::string_view entry, const Host& host,
                                const std::vector<GpuIndex>& order) {
  std::optional<GpuIndex> match;
  if (!names_uuids(entry)) return std::nullopt;
  for (const auto index : entry.starts_with("MIG-") ? host.leasable(order) : order) {
    if (!has_uuid(host.at(index), entry)) continue;
    if (match) return std::nullopt;
    match = index;
  }
  return match;
}

// A GPU without a UUID among others that have one may have failed to start, and then CUDA skips it.
std::optional<std::string> doubt_about_ranks(const Showing& showing) {
  const Host& host = showing.host;
  if (host.mps) return "MPS may renumber the GPUs";
  if (showing.fenced) return std::nullopt;
  if (host.numbering_doubt || !host.list_uuids(showing.gpus)) return host.numbering_doubt;
  const GpuIndex last = *std::ranges::max_element(showing.gpus);
  for (const auto index : showing.counted) {
    if (index < last && !host.at(index).uuid)
      return format("GPU {} may not have started", config::number(index));
  }
  return std::nullopt;
}

}  // namespace

std::vector<GpuIndex> apply_cuda_mask(std::string_view mask, const Host& host,
                                      const std::vector<GpuIndex>& order) {
  std::vector<GpuIndex> shown;
  for (const auto entry : sys::split(mask, ',')) {
    const auto gpu = names_uuids(mask) ? by_uuid(entry, host, order) : by_number(entry, order);
    if (!gpu) break;
    if (sys::contains(shown, *gpu)) return {};
    shown.push_back(*gpu);
  }
  return shown;
}

std::optional<MaskReading> read_cuda_mask(Machine& machine, const Host& host,
                                          const sys::Environment& environment) {
  const auto mask = sys::lookup(environment, "CUDA_VISIBLE_DEVICES");
  if (!mask) return std::nullopt;
  const auto by_pci = host.counted(kNvidiaName);
  const MaskReading reading{.gpus = apply_cuda_mask(*mask, host, by_pci),
                            .quote = format("CUDA_VISIBLE_DEVICES='{}'", *mask)};
  const bool shows_all = reading.gpus.size() == by_pci.size();
  const bool order_matters = !names_uuids(*mask) && !reading.gpus.empty() && reading.gpus != by_pci;
  if (!order_matters || sys::lookup(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
    return {{host.leasable(reading.gpus), reading.quote}};
  const auto order = fastest_first(machine, host);
  if (!order && shows_all) return {{host.leasable(reading.gpus), reading.quote}};
  if (!order) {
    throw sys::Error(
        format("cannot tell which GPUs {} means: the models differ, and libcuda did not give its order",
               reading.quote),
        "set CUDA_DEVICE_ORDER=PCI_BUS_ID if those are nvidia-smi's numbers, or use UUIDs");
  }
  return {{host.leasable(apply_cuda_mask(*mask, host, *order)), reading.quote}};
}

std::optional<std::vector<GpuIndex>> fastest_first(Machine& machine, const Host& host) {
  const auto reachable = host.counted(kNvidiaName);
  const auto like_the_first = [&](GpuIndex index) {
    return host.at(index).model == host.at(reachable[0]).model;
  };
  if (std::ranges::all_of(reachable, like_the_first)) return reachable;

  const std::string report = machine.ask(Probe::cuda_order, "").value_or("");
  std::vector<GpuIndex> order;
  for (const auto address : sys::words(report)) {
    const auto pci = sys::PciAddress::parse(address);
    const Gpu* gpu = pci ? host.find(*pci) : nullptr;
    if (gpu == nullptr || !sys::contains(reachable, gpu->index)) return std::nullopt;
    order.push_back(gpu->index);
  }
  return order.empty() ? std::nullopt : std::optional(order);
}

// Integers where they are safe, because DeepSpeed and others cannot read UUIDs. A MIG instance has no number.
Masks write_cuda_mask(const Showing& showing) {
  const auto is_instance = [&](GpuIndex index) { return showing.host.at(index).parent.has_value(); };
  const bool needs_uuids = showing.uuids || std::ranges::any_of(showing.gpus, is_instance);
  const auto doubt = needs_uuids ? std::nullopt : doubt_about_ranks(showing);
  const auto uuids = needs_uuids || doubt ? showing.host.list_uuids(showing.gpus) : std::nullopt;
  Masks masks{
      {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}, {"CUDA_VISIBLE_DEVICES", uuids.value_or(showing.ranks())}}};
  if (doubt) {
    masks.notice = uuids
                       ? format("CUDA_VISIBLE_DEVICES holds UUIDs, since {}", *doubt)
                       : format("CUDA_VISIBLE_DEVICES may be off, since {} and the UUID is unknown", *doubt);
  }
  return masks;
}

}  // namespace gpuden::host
