#include "host/cuda_mask.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

bool names_uuids(std::string_view mask) {
  return sys::trim(mask).starts_with("GPU-") || sys::trim(mask).starts_with("MIG-");
}

// CUDA reads the leading digits and ignores the rest, so "1gpu2" is 1 and "0-2" is 0.
std::optional<GpuIndex> by_number(std::string_view entry, const std::vector<GpuIndex>& order) {
  if (entry.starts_with('+')) entry.remove_prefix(1);
  const auto position = sys::to_number<std::size_t>(entry.substr(0, entry.find_first_not_of("0123456789")));
  return position && *position < order.size() ? std::optional(order[*position]) : std::nullopt;
}

std::optional<GpuIndex> by_uuid(std::string_view entry, const Host& host,
                                const std::vector<GpuIndex>& order) {
  std::optional<GpuIndex> match;
  if (!names_uuids(entry)) return std::nullopt;
  for (const auto index : entry.starts_with("MIG-") ? host.leasable(order) : order) {
    if (!host.at(index).has_uuid_prefix(entry)) continue;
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
  for (const auto index : showing.counted) {
    if (index < showing.gpus.back() && !host.at(index).uuid)
      return format("GPU {} may not have started", config::number(index));
  }
  return std::nullopt;
}

}  // namespace

std::vector<GpuIndex> apply_cuda_mask(std::string_view mask, const Host& host,
                                      const std::vector<GpuIndex>& order) {
  std::vector<GpuIndex> shown;
  for (const auto entry : sys::split(mask, ',')) {
    const auto gpu =
        names_uuids(mask) ? by_uuid(sys::trim(entry), host, order) : by_number(sys::trim(entry), order);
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
  const bool order_matters =
      !names_uuids(*mask) && !reading.gpus.empty() && reading.gpus.size() < by_pci.size();
  if (!order_matters || sys::lookup(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID")
    return {{host.leasable(reading.gpus), reading.quote}};

  const auto order = fastest_first(machine, host);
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
  if (std::all_of(reachable.begin(), reachable.end(), like_the_first)) return reachable;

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
  const bool needs_uuids = showing.uuids || showing.host.at(showing.gpus.back()).parent;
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
