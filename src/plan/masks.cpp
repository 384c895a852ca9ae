#include "plan/masks.hpp"

#include "sys/text.hpp"

namespace gpuden::plan {
namespace {

void hide(const host::Vendor& vendor, sys::Environment& variables) {
  for (auto& [name, value] : sys::parse_environment(sys::words(vendor.hiding))) variables[name] = value;
}

}  // namespace

sys::Environment hide_every_gpu() {
  sys::Environment variables;
  for (const host::Vendor* vendor : host::vendors()) hide(*vendor, variables);
  return variables;
}

Masks make_masks(const host::Host& host, const std::vector<host::GpuIndex>& gpus, bool uuids,
                 const std::vector<std::string>& hidden) {
  if (gpus.empty()) return {.variables = hide_every_gpu()};
  const host::Vendor& own = host::vendor_named(host.at(gpus[0]).vendor);
  host::Showing showing{host, gpus, host.counted(own.name), !hidden.empty(), uuids};
  std::erase_if(showing.counted, [&](auto index) { return sys::contains(hidden, host.at(index).node); });
  Masks masks = own.show(showing);
  // Only vendors that are here: some programs refuse to start when another vendor's mask is set.
  for (const host::Vendor* vendor : host::vendors()) {
    if (vendor != &own && host.has(vendor->name)) hide(*vendor, masks.variables);
  }
  return masks;
}

}  // namespace gpuden::plan
