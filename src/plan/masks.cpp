#include "plan/masks.hpp"

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

using host::GpuIndex;
using host::Host;

// Integers where they are safe, because DeepSpeed and others cannot read UUIDs.
Masks masks_among(const Host& host, const std::vector<GpuIndex>& gpus, const std::vector<GpuIndex>& counted,
                  bool uuids, std::optional<std::string> doubt) {
  if (gpus.empty()) return {.variables = hide_every_gpu()};
  if (host.mps) doubt = "MPS may renumber the GPUs";
  std::vector<std::string> ranks;
  ranks.reserve(gpus.size());
  for (const auto index : gpus) {
    ranks.push_back(std::to_string(std::find(counted.begin(), counted.end(), index) - counted.begin()));
  }
  const auto by_uuid = uuids || doubt ? list_uuids(host, gpus) : std::nullopt;
  Masks masks{.variables = {{"CUDA_DEVICE_ORDER", "PCI_BUS_ID"},
                            {"CUDA_VISIBLE_DEVICES", by_uuid.value_or(sys::join(ranks, ","))}}};
  if (doubt && !uuids) {
    masks.notice = by_uuid
                       ? format("CUDA_VISIBLE_DEVICES holds UUIDs, since {}", *doubt)
                       : format("CUDA_VISIBLE_DEVICES may be off, since {} and the UUID is unknown", *doubt);
  }
  return masks;
}

// A GPU without a UUID among others that have one may have failed to start, and then CUDA skips it.
std::optional<std::string> doubt_about_ranks(const Host& host, const std::vector<GpuIndex>& gpus) {
  if (host.numbering_doubt || gpus.empty() || !list_uuids(host, gpus)) return host.numbering_doubt;
  for (const auto index : host.reachable()) {
    if (index < gpus.back() && !host.at(index).uuid)
      return format("GPU {} may not have started", config::number(index));
  }
  return std::nullopt;
}

}  // namespace

// Unset means all GPUs, and so does empty for Level Zero and some releases of HIP.
sys::Environment hide_every_gpu() {
  return {{"CUDA_VISIBLE_DEVICES", "-1"},
          {"ROCR_VISIBLE_DEVICES", "-1"},
          {"HIP_VISIBLE_DEVICES", "-1"},
          {"GPU_DEVICE_ORDINAL", "-1"},
          {"ZE_AFFINITY_MASK", "9999"}};
}

Masks open_masks(const Host& host, const std::vector<GpuIndex>& gpus, bool uuids) {
  return masks_among(host, gpus, host.reachable(), uuids, doubt_about_ranks(host, gpus));
}

Masks fenced_masks(const Host& host, const std::vector<GpuIndex>& gpus, bool uuids) {
  return masks_among(host, gpus, gpus, uuids, std::nullopt);
}

std::optional<std::string> list_uuids(const Host& host, const std::vector<GpuIndex>& gpus) {
  std::vector<std::string> uuids;
  for (const auto index : gpus) {
    const auto& uuid = host.at(index).uuid;
    if (!uuid) return std::nullopt;
    uuids.push_back(*uuid);
  }
  return sys::join(uuids, ",");
}

}  // namespace gpuden::plan
