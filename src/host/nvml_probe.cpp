#include "host/nvml_probe.hpp"

#include <unistd.h>

#include "host/nvml_abi.hpp"
#include "sys/fd.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/pci_address.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

template <typename Record>
std::optional<std::vector<nvml::Process>> list_processes(const sys::Library& library, nvml::Device device,
                                                         const std::string& function) {
  constexpr unsigned kMost = 1 << 16;
  for (unsigned room = 64; room <= kMost; room *= 4) {
    std::vector<Record> records(2 * std::size_t{room});  // spare space, should a driver's records be longer
    unsigned count = room;
    const auto status = library.call(function.c_str(), device, &count, records.data());
    if (status == nvml::kInsufficientSize) continue;
    if (status != nvml::kSuccess) break;
    std::vector<nvml::Process> processes;
    for (unsigned i = 0; i < std::min(count, room); ++i)
      processes.push_back({records[i].pid, records[i].memory});
    return processes;
  }
  return std::nullopt;
}

class DeviceReport {
 public:
  DeviceReport(const sys::Library& library, nvml::Device device) : library_(library), device_(device) {}

  std::string write(bool is_instance = false) {
    add_text("uuid", "nvmlDeviceGetUUID");
    add_text("model", "nvmlDeviceGetName");
    if (!is_instance) add_number("minor", "nvmlDeviceGetMinorNumber");
    add_number("display", "nvmlDeviceGetDisplayActive");
    add_number("compute_mode", "nvmlDeviceGetComputeMode");
    unsigned mode = 0;
    unsigned pending = 0;
    const bool in_mig_mode =
        !is_instance && library_.succeeds("nvmlDeviceGetMigMode", device_, &mode, &pending) && mode == 1;
    if (in_mig_mode) text_ += "mig 1\n";
    add_memory();
    add_fabric();
    if (nvml::Utilization rates{}; library_.succeeds("nvmlDeviceGetUtilizationRates", device_, &rates)) {
      text_ += format("load {}\n", rates.gpu);
    }
    if (int major = 0, minor = 0;
        library_.succeeds("nvmlDeviceGetCudaComputeCapability", device_, &major, &minor)) {
      text_ += format("capability {}\n", major * 10 + minor);
    }
    add_processes();
    add_links();
    if (in_mig_mode) add_instances();
    return text_;
  }

 private:
  void add_text(const char* key, const char* function) {
    constexpr unsigned kSize = 96;
    std::array<char, kSize + 1> value{};
    if (library_.succeeds(function, device_, value.data(), kSize)) {
      text_ += format("{} {}\n", key, sys::printable(value.data()));
    }
  }

  void add_number(const char* key, const char* function) {
    if (unsigned value = 0; library_.succeeds(function, device_, &value))
      text_ += format("{} {}\n", key, value);
  }

  void add_memory() {
    if (nvml::MemoryV2 exact;
        library_.succeeds("nvmlDeviceGetMemoryInfo_v2", device_, &exact) && exact.total > 0) {
      text_ +=
          format("memory {}\nmemory_used {}\nmemory_reserved {}\n", exact.total, exact.used, exact.reserved);
      return;
    }
    nvml::Memory memory{};
    const auto status = library_.call("nvmlDeviceGetMemoryInfo", device_, &memory);
    const bool has_answered = status == nvml::kSuccess;
    if (has_answered && memory.total > 0) {
      text_ += format("memory {}\nmemory_used {}\n", memory.total, memory.used);
    } else if (has_answered || status == nvml::kNotSupported) {
      text_ += "no_own_memory 1\n";
    }
  }

  void add_fabric() {
    nvml::FabricInfo fabric{};
    if (!library_.succeeds("nvmlDeviceGetGpuFabricInfo", device_, &fabric) || fabric.state == 0) return;
    text_ += format("fabric_ready {:d}\n", fabric.state == nvml::kFabricCompleted && fabric.status == 0);
  }

  void add_list(std::string_view key, const std::vector<nvml::Process>& list) {
    text_ += key;
    for (const auto& [pid, memory] : list)
      text_ += memory == ~0ULL ? format(" {}", pid) : format(" {}:{}", pid, memory);
    text_ += "\n";
  }

  [[nodiscard]] std::optional<std::vector<nvml::Process>> processes(std::string_view kind) const {
    const std::string function = format("nvmlDeviceGet{}RunningProcesses", kind);
    auto found = list_processes<nvml::ProcessV2>(library_, device_, function + "_v2");
    return found ? found : list_processes<nvml::Process>(library_, device_, function);
  }

  void add_processes() {
    const auto drawing = processes("Graphics");
    if (drawing && !drawing->empty()) text_ += "drawing 1\n";
    auto computing = processes("Compute");
    if (!computing) return;
    if (const auto clients = processes("MPSCompute")) {
      // The MPS server stays on the GPU when it has no clients.
      std::erase_if(*computing, [](const nvml::Process& entry) {
        const auto process = sys::find_process(static_cast<pid_t>(entry.pid));
        return process && process->name.starts_with("nvidia-cuda-mps");
      });
      computing->insert(computing->end(), clients->begin(), clients->end());
    }
    add_list("computing", *computing);
    if (drawing && !drawing->empty()) add_list("graphics", *drawing);
  }

  void add_instances() {
    unsigned count = 0;
    library_.call("nvmlDeviceGetMaxMigDeviceCount", device_, &count);
    for (unsigned i = 0; i < count; ++i) {
      nvml::Device instance = nullptr;
      unsigned gpu_instance = 0;
      unsigned compute_instance = 0;
      if (library_.succeeds("nvmlDeviceGetMigDeviceHandleByIndex", device_, i, &instance) &&
          library_.succeeds("nvmlDeviceGetGpuInstanceId", instance, &gpu_instance) &&
          library_.succeeds("nvmlDeviceGetComputeInstanceId", instance, &compute_instance)) {
        text_ += format("instance gi{}.ci{}\n{}", gpu_instance, compute_instance,
                        DeviceReport(library_, instance).write(true));
      }
    }
  }

  void add_links() {
    for (unsigned link = 0; link < nvml::kMostLinks; ++link) {
      unsigned active = 0;
      nvml::PciInfo remote{};
      if (!library_.succeeds("nvmlDeviceGetNvLinkState", device_, link, &active) || active == 0) continue;
      if (!library_.succeeds("nvmlDeviceGetNvLinkRemotePciInfo_v2", device_, link, &remote)) continue;
      text_ += format("nvlink {}\n", sys::PciAddress{remote.domain, remote.bus, remote.device}.text());
    }
  }

  const sys::Library& library_;
  nvml::Device device_;
  std::string text_;
};

Strings all_addresses(const sys::Library& library) {
  Strings addresses;
  unsigned count = 0;
  library.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned i = 0; i < count; ++i) {
    nvml::Device device = nullptr;
    nvml::PciInfo pci{};
    if (library.succeeds("nvmlDeviceGetHandleByIndex_v2", i, &device) &&
        library.succeeds("nvmlDeviceGetPciInfo_v3", device, &pci)) {
      addresses.push_back(sys::PciAddress{pci.domain, pci.bus, pci.device}.text());
    }
  }
  return addresses;
}

}  // namespace

std::string probe_nvml(const std::string& pci_addresses) {
  const sys::Library library(kNvmlLibrary);
  const auto started = library.call("nvmlInit_v2");
  if (!started) return kNvmlAbsent;
  if (*started != nvml::kSuccess) return format("failed {}\n", *started);

  const auto asked = sys::words(pci_addresses);
  std::string report;
  if (unsigned count = 0; library.succeeds("nvmlDeviceGetCount_v2", &count))
    report = format("count {}\n", count);
  for (const auto& address : asked.empty() ? all_addresses(library) : Strings(asked.begin(), asked.end())) {
    nvml::Device device = nullptr;
    const auto status = library.call("nvmlDeviceGetHandleByPciBusId_v2", address.c_str(), &device);
    // Without a descriptor to open it with, NVML says the same of a GPU as if it had failed to start.
    if (status == nvml::kNotFound && !sys::Fd(dup(STDIN_FILENO)))
      return format("failed {}\n", static_cast<int>(nvml::kNoResources));
    report += format("gpu {}\n", address);
    report += status == nvml::kSuccess ? DeviceReport(library, device).write()
                                       : format("error {}\n", status.value_or(-1));
  }
  return report;
}

}  // namespace gpuden::host
