#include "diagnose/display.hpp"
#include "diagnose/fault.hpp"
#include "diagnose/xorg_conf.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

std::optional<sys::PciAddress> find_other_adapter(const Scene& scene) {
  auto addresses = scene.machine.list("/sys/bus/pci/devices");
  std::ranges::sort(addresses);
  for (const auto& address : addresses) {
    const std::string device = "/sys/bus/pci/devices/" + address;
    if (scene.text(device + "/class").starts_with("0x0300") &&
        !scene.text(device + "/vendor").starts_with("0x10de")) {
      return sys::PciAddress::parse(address);
    }
  }
  return std::nullopt;
}

std::string configuration_for(sys::PciAddress adapter) {
  return format(R"(  Section "ServerFlags"
      Option "AutoAddGPU" "false"
  EndSection
  Section "ServerLayout"
      Identifier "layout"
      Screen 0 "desktop"
  EndSection
  Section "Screen"
      Identifier "desktop"
      Device "desktop"
  EndSection
  Section "Device"
      Identifier "desktop"
      Driver "modesetting"
      BusID "{}"
  EndSection)",
                format_bus_id(adapter));
}

std::string advise_user(const host::Gpu& gpu, bool has_spare) {
  const std::string spare = has_spare ? " `gpuden run --debuggable` takes a GPU without the watchdog." : "";
  if (!gpu.capability) return "Keep kernels under about 5 s." + spare;
  const std::string card =
      format("This card has compute capability {}.{}", *gpu.capability / 10, *gpu.capability % 10);
  if (gpu.preempts_in_hardware())
    return card + ", so it can be debugged beside a display, and long kernels are rarely ended.";
  if (gpu.preempts_in_software())
    return card +
           ": a debugger works with CUDA_DEBUGGER_SOFTWARE_PREEMPTION=1, which `gpuden run --debuggable` "
           "sets.";
  return card +
         ", too old for software preemption, which needs 3.5. To debug on it, X must be stopped or moved." +
         spare;
}

std::string advise_admin(const Scene& scene, Strings& evidence) {
  std::string advice =
      "Stop X while the GPU is needed (`systemctl isolate multi-user.target`), or let long kernels run with\n"
      "`Option \"Interactive\" \"0\"` in the card's Device section.";
  if (const auto adapter = find_other_adapter(scene)) {
    advice +=
        format("\nOr keep X on the adapter at {}, with the monitor on it and this /etc/X11/xorg.conf:\n{}",
               adapter->text(), configuration_for(*adapter));
  }
  const bool manager_is_off = scene.machine.ask(host::Probe::kernel_option, "nogpumanager") == "1";
  if (scene.exists("/usr/bin/gpu-manager") && !manager_is_off) {
    evidence.emplace_back(
        "Ubuntu's gpu-manager, for PRIME, rewrites the configuration whenever the display manager starts");
    advice += "\nTo keep gpu-manager from rewriting it, add `nogpumanager` to the kernel's command line.";
  } else if (scene.exists("/usr/bin/prime-select") && !manager_is_off) {
    evidence.emplace_back("PRIME's prime-select writes this configuration, and may do so again");
  }
  return advice;
}

Verdict check_watchdog(const Scene& scene) {
  auto displays = find_displays(scene.machine, scene.host, scene.environment);
  if (displays.empty()) return std::nullopt;
  const bool runs = std::ranges::any_of(displays, [](const auto& entry) { return entry.second.running; });
  std::erase_if(displays, [&](const auto& entry) { return entry.second.running != runs; });

  Strings names;
  Strings evidence;
  const host::Gpu* oldest = &scene.host.at(displays.begin()->first);
  for (const auto& [index, use] : displays) {
    const host::Gpu& gpu = scene.host.at(index);
    names.push_back(describe(gpu));
    if (gpu.capability < oldest->capability) oldest = &gpu;
    std::copy_if(use.evidence.begin(), use.evidence.end(), std::back_inserter(evidence),
                 [&](const std::string& line) { return !sys::contains(evidence, line); });
    if (runs && use.has_monitor == false) {
      evidence.push_back(format(
          "no monitor is on {}: X still renders there, and copies each picture to the adapter that has one",
          displays.size() == 1 ? "it" : describe(gpu)));
    }
  }
  const std::string where = sys::join(names, " and ");
  if (!runs)
    return Sighting{Severity::note, format("X is configured for {}, but is not running", where), evidence};

  const bool has_spare = displays.size() < scene.host.counted(host::kNvidiaName).size();
  const bool too_old = oldest->capability && !oldest->preempts_in_software();
  Severity severity = too_old && !has_spare ? Severity::error : Severity::warning;
  if (oldest->preempts_in_hardware()) severity = Severity::note;
  Sighting sighting{severity,
                    format("a display server renders on {}, so a watchdog limits {} kernels", where,
                           names.size() == 1 ? "its" : "their"),
                    evidence, advise_user(*oldest, has_spare)};
  sighting.admin = advise_admin(scene, sighting.evidence);
  return sighting;
}

}  // namespace

std::vector<Fault> display_faults() {
  return {
      {"display-watchdog", "a display server on the GPU limits how long kernels may run",
       "X or a compositor renders on the GPU, which needs no monitor on it. A kernel that hangs by itself "
       "prints the same.",
       "Use a GPU without a display (`gpuden run --debuggable`), or keep kernels under about 5 s.",
       "Move X to another adapter; `gpuden doctor` prints the configuration. Or stop the display manager.",
       check_watchdog, Silence::clears}};
}

}  // namespace gpuden::diagnose
