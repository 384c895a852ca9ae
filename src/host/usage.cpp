#include "host/usage.hpp"

#include <algorithm>

#include "host/vendor.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

// The kernel keeps this much of a program's name.
constexpr std::size_t kNameLength = 15;

constexpr std::string_view kDisplayServers =
    "Xorg X Xorg.bin Xwayland gnome-shell mutter kwin_x11 kwin_wayland sway Hyprland weston labwc "
    "cosmic-comp "
    "cinnamon compiz";
// These encode or decode video through CUDA, and so are listed as computing, at times without drawing.
constexpr std::string_view kDesktopPrograms =
    "gnome-remote-desktop-daemon sunshine nxnode.bin nxcodec.bin rustdesk anydesk teamviewerd "
    "TeamViewer_Desktop "
    "dcvagent pcoip-server chrome chromium chromium-browser msedge brave firefox firefox-bin firefox-esr "
    "code "
    "slack zoom snapd-desktop-integration nautilus";

bool is_among(const std::string& name, const auto& programs) {
  return std::ranges::any_of(programs, [&](std::string_view program) {
    return sys::lower(program.substr(0, kNameLength)) == sys::lower(name);
  });
}

// Empty for a process that this user or container cannot see.
std::string name_of(Machine& machine, pid_t pid) {
  return std::string(sys::trim(machine.read(format("/proc/{}/comm", pid)).value_or("")));
}

// A process that draws may be a window or a simulator. It is taken for a window if it is small, the GPU is
// not hard at work, and there is a desktop to show it on, or it holds too little to render anything.
bool is_a_window(const GpuProcess& process, const std::string& name, const Usage& usage, bool has_desktop) {
  constexpr int kHardAtWork = 50;
  constexpr Bytes kNextToNothing = 64 * config::kMiB;
  if (!process.draws || name.starts_with("python") || usage.load_percent >= kHardAtWork) return false;
  return has_desktop || name.empty() || process.memory < kNextToNothing;
}

void leave_out_bystanders(Machine& machine, const Host& host, Gpu& gpu) {
  Usage& usage = gpu.usage;
  if (!usage.computing) return;
  std::map<pid_t, std::string> names;
  bool has_desktop = gpu.display.value_or(false);
  for (const auto& process : *usage.computing) {
    names[process.pid] = name_of(machine, process.pid);
    has_desktop = has_desktop || is_among(names[process.pid], sys::words(kDisplayServers));
  }
  const auto is_bystander = [&](const GpuProcess& process) {
    const std::string& name = names[process.pid];
    if (is_among(name, host.ignored_programs) || is_among(name, sys::words(kDisplayServers))) return true;
    if (process.memory >= config::kGiB) return false;
    return is_among(name, sys::words(kDesktopPrograms)) || is_a_window(process, name, usage, has_desktop);
  };
  for (const auto& process : *usage.computing) {
    if (is_bystander(process)) usage.ignored_memory += process.memory.value_or(0);
  }
  std::erase_if(*usage.computing, is_bystander);
}

// Containers and some cards hide the processes, so memory must tell. It cannot where a desktop's or the
// host's own use is part of it.
void set_memory_at_rest(const Host& host, Gpu& gpu) {
  Usage& usage = gpu.usage;
  if (!gpu.memory || gpu.shares_memory || usage.drawing || gpu.display.value_or(false)) {
    usage.memory_at_rest.reset();
    return;
  }
  // The close figure that a driver gave is used only where nothing else would show a small job.
  if (!host.hides_processes || !usage.memory_at_rest)
    usage.memory_at_rest = std::max(*gpu.memory / 10, config::kGiB);
}

}  // namespace

void read_usage(Machine& machine, Host& host, const std::vector<GpuIndex>& gpus) {
  for (const Vendor* vendor : vendors()) {
    std::vector<GpuIndex> own = gpus;
    std::erase_if(own, [&](GpuIndex index) { return host.at(index).vendor != vendor->name; });
    if (!own.empty() && vendor->read_usage != nullptr) vendor->read_usage(machine, host, own);
  }
  for (const auto index : gpus) {
    leave_out_bystanders(machine, host, host.at(index));
    set_memory_at_rest(host, host.at(index));
  }
}

}  // namespace gpuden::host
