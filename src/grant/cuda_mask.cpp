#include "grant/cuda_mask.hpp"

#include "host/nvidia.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {
namespace {

using host::GpuIndex;

// CUDA reads the leading digits and ignores the rest, so "1gpu2" is 1 and "0-2" is 0.
std::optional<GpuIndex> by_number(std::string_view entry, const std::vector<GpuIndex>& order) {
  if (entry.starts_with('+')) entry.remove_prefix(1);
  const auto position = sys::to_number<std::size_t>(entry.substr(0, entry.find_first_not_of("0123456789")));
  return position && *position < order.size() ? std::optional(order[*position]) : std::nullopt;
}

std::optional<GpuIndex> by_uuid(std::string_view entry, const host::Host& host,
                                const std::vector<GpuIndex>& order) {
  std::optional<GpuIndex> match;
  if (!entry.starts_with("GPU-")) return std::nullopt;
  for (const auto index : order) {
    if (!host.at(index).uuid.value_or("").starts_with(entry)) continue;
    if (match) return std::nullopt;
    match = index;
  }
  return match;
}

bool names_uuids(std::string_view mask) { return sys::trim(mask).starts_with("GPU-"); }

}  // namespace

std::vector<GpuIndex> apply_cuda_mask(std::string_view mask, const host::Host& host,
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

std::optional<Limit> read_cuda_mask(host::Machine& machine, const host::Host& host,
                                    const sys::Environment& environment) {
  const auto mask = sys::lookup(environment, "CUDA_VISIBLE_DEVICES");
  if (!mask) return std::nullopt;
  const auto by_pci = host.reachable();
  Limit limit{.gpus = apply_cuda_mask(*mask, host, by_pci),
              .source = format("CUDA_VISIBLE_DEVICES='{}'", *mask)};
  const bool order_matters = !names_uuids(*mask) && !limit.gpus.empty() && limit.gpus.size() < by_pci.size();
  if (!order_matters || sys::lookup(environment, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID") return limit;

  const auto order = host::fastest_first(machine, host);
  if (!order) {
    throw sys::Error(
        format("cannot tell which GPUs {} means: the models differ, and libcuda did not give its order",
               limit.source),
        "set CUDA_DEVICE_ORDER=PCI_BUS_ID if those are nvidia-smi's numbers, or use UUIDs");
  }
  limit.gpus = apply_cuda_mask(*mask, host, *order);
  return limit;
}

}  // namespace gpuden::grant
