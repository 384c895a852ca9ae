#include "diagnose/display.hpp"

#include "diagnose/scene.hpp"
#include "diagnose/xorg_conf.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

using Displays = std::map<host::GpuIndex, DisplayUse>;

// Nothing if the driver shows no connectors, as without its DRM module.
std::optional<bool> monitor_by_drm(host::Machine& machine, const host::Gpu& gpu) {
  std::optional<bool> connected;
  const std::string drm = format("/sys/bus/pci/devices/{}/drm", gpu.pci.text());
  for (const auto& card : machine.list(drm)) {
    for (const auto& connector : machine.list(format("{}/{}", drm, card))) {
      if (!connector.starts_with(card + "-")) continue;
      const auto status = machine.read(format("{}/{}/{}/status", drm, card, connector));
      if (status) connected = connected.value_or(false) || status->starts_with("connected");
    }
  }
  return connected;
}

void add_configured(host::Machine& machine, const host::Host& host, Displays& displays) {
  for (const auto& device : xorg_devices(machine)) {
    const auto is_boot_display = [](const host::Gpu& gpu) {
      return gpu.boot_display && gpu.vendor == host::kNvidiaName;
    };
    const auto boot = std::ranges::find_if(host.gpus, is_boot_display);
    const host::Gpu* unnamed = boot != host.gpus.end() ? &*boot : host.gpus.data();
    const host::Gpu* gpu =
        device.pci ? host.find(*device.pci) : (device.driver == "nvidia" ? unnamed : nullptr);
    if (gpu != nullptr) displays[gpu->index].evidence = device.trail;
  }
}

// "NVIDIA(0): NVIDIA GPU ... at PCI:2:0:0 (GPU-0)" is a screen. "NVIDIA(G0)" only lends its outputs to
// another card.
void add_logged(host::Machine& machine, const host::Host& host, const std::string& path, Displays& displays) {
  const std::string log = machine.ask(host::Probe::xorg_log, path).value_or("");
  for (const auto line : sys::lines_in(log)) {
    const auto at = line.find(" at PCI:");
    if (at == std::string_view::npos || line.find("NVIDIA(G") != std::string_view::npos) continue;
    const auto words = sys::words(line.substr(at + 4));
    const auto pci = parse_bus_id(words[0]);
    const host::Gpu* gpu = pci ? host.find(*pci) : nullptr;
    if (gpu == nullptr) continue;
    DisplayUse& use = displays[gpu->index];
    use.evidence.push_back(format("{}: {}", path, line));
    const std::string outputs = words.size() > 1 ? format("NVIDIA{}", words[1]) : "NVIDIA(GPU-0)";
    for (const auto other : sys::lines_in(log)) {
      if (!sys::has_part(other, outputs) || !other.ends_with("connected")) continue;
      use.has_monitor = use.has_monitor.value_or(false) || !other.ends_with("disconnected");
    }
  }
}

}  // namespace

Displays find_displays(host::Machine& machine, const host::Host& host, const sys::Environment& environment) {
  Displays displays;
  if (!host.has(host::kNvidiaName)) return displays;
  const auto x_servers = find_processes(machine, "Xorg X Xorg.bin");
  const auto compositors =
      find_processes(machine, "gnome-shell kwin_wayland sway Hyprland weston labwc cosmic-comp");
  add_configured(machine, host, displays);
  if (!x_servers.empty()) {
    add_logged(machine, host, "/var/log/Xorg.0.log", displays);
    if (const auto home = sys::lookup_filled(environment, "HOME"))
      add_logged(machine, host, *home + "/.local/share/xorg/Xorg.0.log", displays);
    for (auto& [index, use] : displays) use.running = true;
  }
  const auto& servers = x_servers.empty() ? compositors : x_servers;
  for (const auto& gpu : host.gpus) {
    if (gpu.vendor != host::kNvidiaName) continue;
    const auto monitor = monitor_by_drm(machine, gpu);
    const bool shows_desktop =
        !servers.empty() && (monitor == true || (gpu.boot_display && displays.empty()));
    if (gpu.display == true || shows_desktop) {
      displays[gpu.index].running = true;
      displays[gpu.index].evidence.emplace_back(gpu.display == true
                                                    ? "NVML reports an active display on it"
                                                    : "it has a monitor, or is the boot display");
    }
    if (monitor && displays.contains(gpu.index)) displays[gpu.index].has_monitor = monitor;
  }
  // The watchdog is NVIDIA's.
  std::erase_if(displays,
                [&](const auto& entry) { return host.at(entry.first).vendor != host::kNvidiaName; });
  for (auto& [index, use] : displays) {
    if (use.running && !servers.empty())
      use.evidence.insert(use.evidence.begin(), servers[0] + " is running");
  }
  return displays;
}

}  // namespace gpuden::diagnose
