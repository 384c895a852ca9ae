#include "diagnose/fault.hpp"
#include "diagnose/rules.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

bool held_by_another_driver(const Scene& scene) {
  const auto& problem = scene.host.driver_problem;
  return problem && problem->kind == host::DriverProblem::Kind::other_driver;
}

// The module is installed, and the kernel takes only signed ones.
std::optional<std::string> signature_demand(const Scene& scene) {
  if (!scene.host.driver_problem || held_by_another_driver(scene) || scene.exists("/sys/module/nvidia"))
    return std::nullopt;
  if (scene.machine.ask(host::Probe::kernel_module, "nvidia").value_or("").empty()) return std::nullopt;
  if (scene.text("/sys/module/module/parameters/sig_enforce").starts_with('Y'))
    return "the kernel enforces module signatures";
  const std::string state =
      scene.text("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
  return state.size() >= 5 && state[4] == 1 ? std::optional<std::string>("Secure Boot is on") : std::nullopt;
}

Verdict check_not_loaded(const Scene& scene) {
  if (!scene.host.driver_problem || held_by_another_driver(scene) || signature_demand(scene))
    return std::nullopt;
  return Sighting{Severity::error, "", {scene.host.driver_problem->text}};
}

Verdict check_other_driver(const Scene& scene) {
  if (!scene.host.driver_problem || !held_by_another_driver(scene)) return std::nullopt;
  return Sighting{Severity::error, "", {scene.host.driver_problem->text}};
}

Verdict check_signature(const Scene& scene) {
  const auto demand = signature_demand(scene);
  if (!demand) return std::nullopt;
  return Sighting{
      Severity::error, "", {"the nvidia module is installed for this kernel but not loaded", *demand}};
}

Verdict check_uvm(const Scene& scene) {
  if (scene.host.counted(host::kNvidiaName).empty() || scene.driver_version() < Version{331})
    return std::nullopt;
  const auto node = scene.facts("/dev/nvidia-uvm");
  if (!node) {
    const auto helper = scene.facts("/usr/bin/nvidia-modprobe");
    if (helper && (helper->mode & 04000) != 0) return std::nullopt;  // CUDA loads the module on first use
    return Sighting{
        Severity::error, "", {"there is no /dev/nvidia-uvm, and no setuid nvidia-modprobe to make it"}};
  }
  const std::string devices = scene.text("/proc/devices");
  for (const auto line : sys::lines_in(devices)) {
    const auto fields = sys::words(line);
    if (fields.size() != 2 || fields[1] != "nvidia-uvm" || sys::to_number<unsigned>(fields[0]) == node->major)
      continue;
    return Sighting{
        Severity::error,
        "",
        {format("/dev/nvidia-uvm has the major number {}, but the module has {}", node->major, fields[0])}};
  }
  return std::nullopt;
}

// B200 and B300 boards are set up over InfiniBand, and have no device file for their switches.
std::optional<std::string> sign_of_nvswitch(const Scene& scene) {
  if (scene.exists("/dev/nvidia-nvswitch0")) return "/dev/nvidia-nvswitch0 exists";
  const auto is_on_such_a_board = [](const host::Gpu& gpu) {
    return gpu.short_name().starts_with("B200") || gpu.short_name().starts_with("B300");
  };
  if (std::ranges::count_if(scene.host.gpus, is_on_such_a_board) < 2) return std::nullopt;
  return "these GPUs are joined by NVSwitches";
}

Verdict check_fabric(const Scene& scene) {
  Strings evidence;
  bool is_known = false;
  for (const auto& gpu : scene.host.gpus) {
    is_known = is_known || gpu.fabric_ready.has_value();
    if (gpu.fabric_ready == false)
      evidence.push_back(format("NVML reports that {} has not joined its fabric", describe(gpu)));
  }
  if (is_known) return evidence.empty() ? Verdict() : Sighting{Severity::error, "", evidence};
  const auto sign = sign_of_nvswitch(scene);
  if (!sign || !find_processes(scene.machine, "nv-fabricmanage").empty()) return std::nullopt;
  const bool sees_all = !scene.exists("/.dockerenv") && scene.exists("/proc/1");
  return Sighting{sees_all ? Severity::error : Severity::note,
                  "",
                  {*sign + ", and no nv-fabricmanager process can be seen"}};
}

Verdict check_started(const Scene& scene) {
  Strings evidence;
  for (const auto& gpu : scene.host.gpus) {
    if (gpu.failed_to_start)
      evidence.push_back(format("the driver lists {}, but NVML does not find it", describe(gpu)));
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::error, "", evidence};
}

Verdict check_lost(const Scene& scene) {
  Strings evidence;
  for (const auto& gpu : scene.host.gpus) {
    const std::string device = gpu.sysfs_folder();
    // A laptop's sleeping GPU reads the same, and reading would wake it.
    const bool asleep = scene.text(device + "/power/runtime_status").starts_with("suspended");
    if (gpu.lost) {
      evidence.push_back(format("NVML reports {} as lost", describe(gpu)));
    } else if (!asleep && scene.machine.ask(host::Probe::file_start, device + "/config") == "ffffffff") {
      evidence.push_back(format("the PCI configuration of {} reads all ff", describe(gpu)));
    }
  }
  return evidence.empty() ? Verdict() : Sighting{Severity::error, "", evidence};
}

Verdict check_hardware(const Scene& scene) {
  if (!scene.has_nvidia()) return std::nullopt;
  // An NVML that hangs would make the user wait a second time.
  Strings evidence = scene.host.usage_problem ? Strings() : scene.ask(host::Probe::gpu_health);
  const Severity severity = evidence.empty() ? Severity::warning : Severity::error;
  for (const std::string& line : scene.ask(host::Probe::kernel_xids)) {
    const auto code = read_error_code(line, 0);
    const VendorError* xid = code ? rules().find(*code) : nullptr;
    if (xid != nullptr && xid->meaning.fault == "gpu-hardware-error")
      evidence.push_back(format("the kernel's log has {}: {}", line, xid->meaning.gloss));
  }
  return evidence.empty() ? Verdict() : Sighting{severity, "", evidence};
}

Verdict check_opencl_hang(const Scene& scene) {
  const Version version = scene.driver_version();
  if (version.empty() || version > Version{260, 19, 21}) return std::nullopt;
  return Sighting{Severity::warning, "", {"the driver's version is " + to_text(version)}};
}

Verdict check_counters(const Scene& scene) {
  if (scene.text("/proc/driver/nvidia/params").find("RmProfilingAdminOnly: 1") == std::string::npos)
    return std::nullopt;
  return Sighting{Severity::note, "", {"/proc/driver/nvidia/params has RmProfilingAdminOnly: 1"}};
}

Verdict check_answers(const Scene& scene) {
  Strings evidence;
  for (const auto& path : scene.unanswered)
    evidence.push_back(format("reading {} did not finish in time", path));
  using enum host::UsageProblem::Kind;
  const auto& problem = scene.host.usage_problem;
  // A mismatch of versions has a finding of its own.
  if (problem && problem->kind != version_mismatch && !scene.host.counted(host::kNvidiaName).empty())
    evidence.push_back(problem->text);
  if (evidence.empty()) return std::nullopt;
  const bool hangs = !scene.unanswered.empty() || (problem && problem->kind == no_answer);
  return Sighting{hangs ? Severity::warning : Severity::note,
                  "could not check the GPUs' memory, modes and processes", evidence};
}

}  // namespace

std::vector<Fault> driver_faults() {
  return {
      {"driver-not-loaded", "NVIDIA's kernel driver is not loaded",
       "sysfs lists an NVIDIA display device, and /proc/driver/nvidia lists none. It mostly follows a kernel "
       "update.",
       "Use another node, or ask the admin.",
       "Install the running kernel's headers, run `dkms autoinstall`, then `modprobe nvidia`.",
       check_not_loaded, Silence::clears},
      {"nouveau-bound", "another driver holds the NVIDIA card",
       "The card's `driver` link in /sys/bus/pci/devices leads to nouveau or vfio-pci.",
       "Use another node, or ask the admin.",
       "Put `blacklist nouveau` in /etc/modprobe.d, or take the card from vfio-pci; rebuild the initramfs "
       "and reboot.",
       check_other_driver, Silence::clears},
      {"secure-boot-module-rejected", "the kernel refuses the driver's signature",
       "The module is installed but not loaded, and Secure Boot or signature enforcement is on.",
       "Use another node, or ask the admin.",
       "Enrol the signing key with `mokutil --import` and reboot, or install the distribution's signed "
       "modules.",
       check_signature, Silence::clears},
      {"nvidia-uvm-missing", "CUDA's nvidia-uvm module is missing or wedged",
       "nvidia-smi works, but /dev/nvidia-uvm is absent or has another major number than in /proc/devices.",
       "Run `nvidia-modprobe -u -c=0` if it is installed.",
       "Load nvidia-uvm and make its device file at boot. After a suspend, run `rmmod nvidia_uvm; modprobe "
       "nvidia_uvm`.",
       check_uvm},
      {"fabric-manager-down", "the fabric manager of an NVSwitch machine is not running",
       "NVML reports a GPU outside its fabric, or the board has NVSwitches and there is no nv-fabricmanager "
       "process.",
       "Use another node, or ask the admin.",
       "Install the fabric manager of exactly the driver's version, and run `systemctl enable --now "
       "nvidia-fabricmanager`.",
       check_fabric, Silence::clears},
      {"gpu-fell-off-bus", "a GPU has dropped off the PCI bus",
       "NVML reports it lost, or its PCI configuration reads all ff; the kernel log has Xid 79.",
       "Use another GPU, and report this one's PCI address.",
       "Drain the node and cut its power. If it recurs, check the card's seating, supply and cooling.",
       check_lost, Silence::clears},
      {"gpu-failed-to-start", "a GPU has failed to start",
       "/proc/driver/nvidia lists it, and nvidia-smi does not; the kernel log has RmInitAdapter failed. "
       "Outside gpuden, later GPUs have lower numbers.",
       "Use `gpuden run`, which leaves it out, and report its PCI address.",
       "Read the NVRM lines of the kernel log, and cut the node's power. If it recurs, check the card and "
       "its supply.",
       check_started, Silence::clears},
      {"gpu-hardware-error", "a GPU's memory, link or firmware is failing",
       "`nvidia-smi -q -d ECC,ROW_REMAPPER` shows uncorrectable errors or a failed remapping, or the "
       "kernel's log has "
       "an Xid such as 48, 74, 94, 95 or 119. The failures follow one GPU.",
       "Run the job on another GPU, and report this one's PCI address.",
       "Take it out with `gpuden drain -G`, reset it and run `dcgmi diag`. Replace it if the errors return.",
       check_hardware},
      {"opencl-driver-hang", "this driver is known to hang OpenCL programs at full load",
       "/proc/driver/nvidia/version shows 260.19.21 or older.", "Use a CPU runtime, or another node.",
       "Upgrade the driver to 270 or later.", check_opencl_hang},
      {"profiling-counter-permission", "only admins may read the GPU's performance counters",
       "/proc/driver/nvidia/params has RmProfilingAdminOnly: 1, which is the driver's default.",
       "Trace without counters, with `nsys profile`.",
       "Set `options nvidia NVreg_RestrictProfilingToAdminUsers=0`, rebuild the initramfs and reboot. Users "
       "can then observe each other's work.",
       check_counters, Silence::clears},
      {"check-skipped", "a check could not run", "The finding says what did not answer.",
       "Do not read the absence of other findings as health.",
       "If the driver hangs, look for NVRM and Xid lines in the kernel log.", check_answers},
  };
}

}  // namespace gpuden::diagnose
