#include "host/health_probe.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <set>

#include "host/nvml_abi.hpp"
#include "host/nvml_probe.hpp"
#include "sys/fd.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

std::string probe_gpu_health() {
  constexpr int kUncorrected = 1;
  constexpr int kSinceDriverStart = 0;
  const sys::Library library(kNvmlLibrary);
  unsigned count = 0;
  if (!library.succeeds("nvmlInit_v2") || !library.succeeds("nvmlDeviceGetCount_v2", &count)) return "";
  std::string report;
  for (unsigned index = 0; index < count; ++index) {
    nvml::Device device{};
    if (!library.succeeds("nvmlDeviceGetHandleByIndex_v2", index, &device)) continue;
    unsigned long long errors = 0;
    if (library.succeeds("nvmlDeviceGetTotalEccErrors", device, kUncorrected, kSinceDriverStart, &errors) &&
        errors > 0)
      report += format("nvidia-smi's GPU {} has had {}\n", index,
                       sys::counted(errors, "uncorrectable memory error"));
    unsigned corrected = 0;
    unsigned uncorrected = 0;
    unsigned is_pending = 0;
    unsigned has_failed = 0;
    library.call("nvmlDeviceGetRemappedRows", device, &corrected, &uncorrected, &is_pending, &has_failed);
    if (has_failed != 0) report += format("nvidia-smi's GPU {} could not remap failing memory\n", index);
    if (is_pending != 0)
      report += format("nvidia-smi's GPU {} needs a reset to remap failing memory\n", index);
  }
  return report;
}

std::string probe_kernel_xids() {
  const sys::Fd log = sys::open_file("/dev/kmsg", O_RDONLY | O_NONBLOCK);
  std::set<std::string> xids;
  std::array<char, 8192> record{};
  for (ssize_t size = 0; (size = read(log.get(), record.data(), record.size())) > 0;) {
    for (auto line : sys::split({record.data(), static_cast<std::size_t>(size)}, '\n')) {
      const auto start = line.find("Xid (");
      // What follows the number names a user's process.
      if (start != std::string_view::npos)
        xids.insert(sys::printable(line.substr(start, line.find(',', start) - start)));
    }
  }
  return sys::join({xids.begin(), xids.end()}, "\n");
}

}  // namespace gpuden::host
