#include "plan/masks.hpp"

#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

void hide(const host::Vendor& vendor, sys::Environment& variables) {
  for (auto& [name, value] : sys::parse_environment(sys::words(vendor.hiding))) variables[name] = value;
}

// Integrated graphics beside a card is nobody's, so hiding it is not worth a program's refusal.
bool can_reach_leasable(const host::Host& host, const host::Vendor& vendor, const Strings& hidden) {
  return std::ranges::any_of(host.gpus, [&](const host::Gpu& gpu) {
    return gpu.vendor == vendor.name && gpu.reachable && !gpu.integrated && !sys::contains(hidden, gpu.node);
  });
}

}  // namespace

sys::Environment hide_every_gpu() {
  sys::Environment variables;
  for (const host::Vendor* vendor : host::vendors()) hide(*vendor, variables);
  return variables;
}

Strings upsetting_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus) {
  Strings names;
  for (const host::Vendor* vendor : host::vendors()) {
    if (!gpus.empty() && host.at(gpus[0]).vendor == vendor->name) continue;
    for (const auto name : sys::words(vendor->upsetting)) names.emplace_back(name);
  }
  return names;
}

// Only vendors that are here get a mask: some programs refuse to start when another vendor's is set.
Masks make_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus, bool uuids,
                 const Strings& hidden) {
  Masks masks;
  if (gpus.empty()) {
    for (const host::Vendor* vendor : host::vendors()) {
      if (vendor->name == host::kNvidiaName || host.has(vendor->name)) hide(*vendor, masks.variables);
    }
    return masks;
  }
  const host::Vendor& own = host::vendor_named(host.at(gpus[0]).vendor);
  // Outside a job's scope, what else the guard lets a process open can change at any time.
  const bool has_no_ranks =
      host.is_guarded && hidden.empty() && host.gpus.size() > gpus.size() && host.list_uuids(gpus);
  host::Showing showing{host, gpus, host.counted(own.name), !hidden.empty(), uuids || has_no_ranks};
  std::erase_if(showing.counted, [&](auto index) { return sys::contains(hidden, host.at(index).node); });
  masks = own.show(showing);
  for (const host::Vendor* vendor : host::vendors()) {
    if (vendor == &own || !host.has(vendor->name)) continue;
    hide(*vendor, masks.variables);
    if (can_reach_leasable(host, *vendor, hidden)) continue;
    for (const auto name : sys::words(vendor->upsetting)) masks.variables.erase(std::string(name));
  }
  return masks;
}

}  // namespace gpuden::plan
