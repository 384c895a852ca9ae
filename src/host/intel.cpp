#include <array>

#include "host/vendor.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr std::string_view kName = "intel";
constexpr std::string_view kMax = "Intel Data Center GPU Max";

// The kernel gives a device id, but no name.
std::string name_model(std::string_view id, bool integrated) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kFamilies{
      {{"0bd", kMax},
       {"0b6", kMax},
       {"56c", "Intel Data Center GPU Flex"},
       {"56", "Intel Arc A"},
       {"e2", "Intel Arc B"}}};
  for (const auto& [start, family] : kFamilies) {
    if (!integrated && id.starts_with(start)) return format("{} [{}]", family, id);
  }
  return format("Intel graphics [{}]", id);
}

void discover(Machine& machine, Host& host) {
  std::vector<sys::PciAddress> addresses;
  for (const char* driver : {"/sys/bus/pci/drivers/i915", "/sys/bus/pci/drivers/xe"}) {
    for (const auto& name : machine.list(driver)) {
      if (const auto pci = sys::PciAddress::parse(name)) addresses.push_back(*pci);
    }
  }
  std::ranges::sort(addresses);
  for (const auto pci : addresses) {
    // A discrete card always sits behind a bridge.
    Gpu gpu{.vendor = std::string(kName), .pci = pci, .integrated = pci.domain == 0 && pci.bus == 0};
    for (const auto& name : machine.list(gpu.sysfs_folder() + "/drm")) {
      if (name.starts_with("renderD")) gpu.node = "/dev/dri/" + name;
    }
    if (!gpu.node) continue;
    const std::string id = machine.read(gpu.sysfs_folder() + "/device").value_or("");
    gpu.model = name_model(sys::replace_all(sys::trim(id), "0x", ""), gpu.integrated);
    gpu.runtime_order = gpu.integrated ? 1 : 0;
    const Access access = machine.access(*gpu.node);
    if (access != Access::granted) gpu.refuse(access, *gpu.node);
    if (!gpu.integrated) {
      gpu.boot_display = machine.read(gpu.sysfs_folder() + "/boot_vga") == "1\n";
      if (gpu.reachable) host.open_nodes.push_back(*gpu.node);
      host.confined = host.confined || access == Access::blocked || access == Access::absent;
    }
    host.gpus.push_back(std::move(gpu));
  }
}

// Only Max cards have several. The xe driver lists them as tiles, and i915 as GTs.
int count_tiles(Machine& machine, const Gpu& gpu) {
  if (!gpu.name().starts_with(kMax)) return 1;
  Strings names = machine.list(gpu.sysfs_folder());
  for (const auto& card : machine.list(gpu.sysfs_folder() + "/drm")) {
    for (auto& name : machine.list(format("{}/drm/{}/gt", gpu.sysfs_folder(), card)))
      names.push_back(std::move(name));
  }
  return sys::contains(names, "tile1") || sys::contains(names, "gt1") ? 2 : 1;
}

// Level Zero's current packages leave out graphics from before Gen12.
bool is_too_old_for_level_zero(const Gpu& gpu) {
  const auto starts = sys::words("01 04 0a 0c 0d 0f 16 19 1a 22 31 3e 45 4e 59 5a 87 8a 9b");
  return gpu.integrated && std::ranges::any_of(starts, [&](std::string_view start) {
           return gpu.name().find(format("[{}", start)) != std::string::npos;
         });
}

// Cards are leased whole, so one of which the mask shows only a tile is outside it.
std::optional<MaskReading> read_mask(Machine& machine, const Host& host,
                                     const sys::Environment& environment) {
  const auto mask = sys::lookup_filled(environment, "ZE_AFFINITY_MASK");
  const std::string selector = sys::lookup(environment, "ONEAPI_DEVICE_SELECTOR").value_or("");
  MaskReading reading{.gpus = host.counted(kName),
                      .quote = format("ZE_AFFINITY_MASK='{}'", mask.value_or(""))};
  if (selector.find_first_of("123456789") != std::string::npos)
    reading.notice = format("ONEAPI_DEVICE_SELECTOR='{}' counts among the job's own GPUs, from 0", selector);
  if (!mask) return reading.notice ? std::optional(reading) : std::nullopt;

  if (sys::lookup(environment, "ZE_ENABLE_PCI_ID_DEVICE_ORDER") == "1") {
    std::erase_if(reading.gpus, [&](auto index) { return is_too_old_for_level_zero(host.at(index)); });
    std::ranges::sort(reading.gpus,
                      [&](auto left, auto right) { return host.at(left).pci < host.at(right).pci; });
  }
  const bool numbers_cards = sys::lookup(environment, "ZE_FLAT_DEVICE_HIERARCHY") == "COMPOSITE";
  const auto entries = sys::split(*mask, ',');
  std::vector<GpuIndex> shown;
  for (int next = 0; const auto index : reading.gpus) {
    const int tiles = count_tiles(machine, host.at(index));
    bool whole = true;
    for (int tile = 0; tile < tiles; ++tile) {
      const bool by_tile = numbers_cards && sys::contains(entries, format("{}.{}", next, tile));
      whole =
          whole && (by_tile || sys::contains(entries, std::to_string(numbers_cards ? next : next + tile)));
    }
    next += numbers_cards ? 1 : tiles;
    if (whole) shown.push_back(index);
  }
  reading.gpus = shown;
  return reading;
}

// The two settings fix what a number means: a whole card, with integrated graphics last. So the cards keep
// their numbers whether or not the runtime counts that.
Masks show(const Showing& showing) {
  return {{{"ZE_AFFINITY_MASK", showing.ranks()},
           {"ZE_ENABLE_PCI_ID_DEVICE_ORDER", "0"},
           {"ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"}}};
}

}  // namespace

// An empty mask means all GPUs, and entries that are out of range are skipped.
extern const Vendor kIntel{.name = kName,
                           .mask_variables = "ZE_AFFINITY_MASK",
                           .hiding = "ZE_AFFINITY_MASK=9999",
                           .unlisted_use = "Intel's driver tells that only to root",
                           .discover = discover,
                           .read_usage = nullptr,
                           .read_mask = read_mask,
                           .show = show};

}  // namespace gpuden::host
