#include "host/vendor.hpp"

#include <array>

#include "sys/text.hpp"

namespace gpuden::host {

extern const Vendor kNvidia, kAmd, kIntel;

std::span<const Vendor* const> vendors() {
  static constexpr std::array kAll{&kNvidia, &kAmd, &kIntel};
  return kAll;
}

const Vendor& vendor_named(std::string_view name) {
  const auto all = vendors();
  return **std::find_if(all.begin(), all.end() - 1, [&](const Vendor* each) { return each->name == name; });
}

std::string Showing::ranks() const {
  Strings positions;
  positions.reserve(gpus.size());
  for (const auto index : gpus)
    positions.push_back(std::to_string(std::ranges::find(counted, index) - counted.begin()));
  return sys::join(positions, ",");
}

}  // namespace gpuden::host
