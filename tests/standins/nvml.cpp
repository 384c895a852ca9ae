// A stand-in for libnvidia-ml, which tests/nvidia holds against the real one. A fact that the fixture leaves
// empty is NOT_SUPPORTED.

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <sstream>

#include "cards.hpp"

namespace {

constexpr int kInvalidArgument = 2;
constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
constexpr int kInsufficientSize = 7;
constexpr int kGpuIsLost = 15;

struct PciInfo {
  char short_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
};

struct Process {
  unsigned pid;
  unsigned long long memory;
  unsigned gpu_instance, compute_instance;
};

std::vector<Card> cards;

std::string fact(void* device, const char* name) { return static_cast<Card*>(device)->fact(name); }

std::vector<std::string> list(void* device, const char* name) {
  std::istringstream text(fact(device, name));
  return {std::istream_iterator<std::string>(text), {}};
}

unsigned long long bytes(void* device, const char* name) {
  return 1ULL * static_cast<Card*>(device)->number(name) << 20;
}

int give_text(void* device, const char* name, char* text, unsigned size) {
  std::snprintf(text, size, "%s", fact(device, name).c_str());
  return text[0] == '\0' ? kNotSupported : 0;
}

int give_number(void* device, const char* name, unsigned* value) {
  if (fact(device, name).empty()) return kNotSupported;
  *value = static_cast<unsigned>(std::stoul(fact(device, name)));
  return 0;
}

int give_pci(const std::string& address, PciInfo* pci) {
  *pci = {.domain = static_cast<unsigned>(std::stoul(address, nullptr, 16)),
          .bus = static_cast<unsigned>(std::stoul(address.substr(5), nullptr, 16))};
  return 0;
}

int give_processes(void* device, const char* name, unsigned* count, Process* records) {
  if (fact(device, name) == "unsupported") return kNotSupported;
  auto pids = list(device, name);
  std::ifstream contexts(name == std::string("computing") ? "/mnt/cards/contexts" : "");
  for (int rank = 0, pid = 0; contexts >> rank >> pid;) {
    const bool lives = access(("/proc/" + std::to_string(pid)).c_str(), F_OK) == 0;
    if (rank == static_cast<Card*>(device)->rank && lives && fact(device, "hides_contexts").empty())
      pids.push_back(std::to_string(pid));
  }
  const unsigned room = *count;
  *count = static_cast<unsigned>(pids.size());
  if (room < *count) return kInsufficientSize;
  for (const auto& pid : pids)
    *records++ = {static_cast<unsigned>(std::stoul(pid)), bytes(device, "process_mib"), ~0U, ~0U};
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() {
  const std::string behaviour = slurp("/mnt/cards/nvml");
  if (behaviour == "hangs") pause();
  if (behaviour == "crashes") std::abort();
  if (behaviour == "mismatched") return 18;
  cards = open_cards();
  for (const Card card : cards) usleep(1000 * card.number("start_ms"));
  std::string opened;
  for (const Card card : cards) opened += std::to_string(card.rank) + " ";
  std::ofstream("/mnt/cards/started", std::ios::app) << opened << "\n";
  return 0;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(cards.size());
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void** device) {
  if (index >= cards.size()) return kInvalidArgument;
  // Like the real one, it keeps the GPU open, and not close-on-exec.
  if (open(cards[index].node().c_str(), O_RDWR) < 0 && !can_open("/dev/dxg")) return kNotFound;
  std::ofstream("/mnt/cards/asked", std::ios::app) << cards[index].rank << "\n";
  *device = &cards[index];
  return cards[index].fact("lost") == "1" ? kGpuIsLost : 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** device) {
  for (unsigned index = 0; index < cards.size(); ++index) {
    if (cards[index].fact("pci") == address) return nvmlDeviceGetHandleByIndex_v2(index, device);
  }
  return kNotFound;
}

// It only notes what was asked.
int nvmlDeviceSetMemoryLimits_v1(void* /*device*/, const void* limits) {
  struct Limits {
    const char* cgroup;
    unsigned long long soft;
    unsigned long long hard;
  };
  const auto& [cgroup, soft, hard] = *static_cast<const Limits*>(limits);
  std::ofstream("/run/gpuden/capped", std::ios::app) << cgroup << " " << soft << " " << hard << "\n";
  return 0;
}

int nvmlDeviceGetUUID(void* device, char* text, unsigned size) {
  return give_text(device, "uuid", text, size);
}
int nvmlDeviceGetName(void* device, char* text, unsigned size) {
  return give_text(device, "model", text, size);
}
int nvmlDeviceGetMinorNumber(void* device, unsigned* minor) { return give_number(device, "minor", minor); }
int nvmlDeviceGetDisplayActive(void* device, unsigned* active) {
  return give_number(device, "display", active);
}
int nvmlDeviceGetTotalEccErrors(void* device, int is_uncorrected, int /*counter*/,
                                unsigned long long* count) {
  *count = is_uncorrected == 1 ? static_cast<Card*>(device)->number("ecc_errors") : 0;
  return 0;
}
int nvmlDeviceGetComputeMode(void* device, unsigned* mode) {
  return give_number(device, "compute_mode", mode);
}
int nvmlDeviceGetMigMode(void* device, unsigned* mode, unsigned* /*pending*/) {
  return give_number(device, "mig", mode);
}
int nvmlDeviceGetMaxMigDeviceCount(void* /*device*/, unsigned* count) {
  *count = 7;
  return 0;
}
int nvmlDeviceGetMigDeviceHandleByIndex(void* device, unsigned index, void** instance) {
  static std::deque<Card> handed_out;
  const auto instances = static_cast<Card*>(device)->instances();
  if (index >= instances.size()) return kNotFound;
  *instance = &handed_out.emplace_back(instances[index]);
  return 0;
}
int nvmlDeviceGetGpuInstanceId(void* device, unsigned* id) { return give_number(device, "gi", id); }
int nvmlDeviceGetComputeInstanceId(void* device, unsigned* id) { return give_number(device, "ci", id); }
int nvmlDeviceGetUtilizationRates(void* device, unsigned* rates) {
  return give_number(device, "load", rates);
}
int nvmlDeviceGetPciInfo_v3(void* device, PciInfo* pci) { return give_pci(fact(device, "pci"), pci); }

int nvmlDeviceGetCudaComputeCapability(void* device, int* major, int* minor) {
  unsigned both = 0;
  const int status = give_number(device, "capability", &both);
  *major = static_cast<int>(both / 10);
  *minor = static_cast<int>(both % 10);
  return status;
}

// It counts the driver's reserve as used.
int nvmlDeviceGetMemoryInfo(void* device, unsigned long long* memory) {
  memory[0] = bytes(device, "memory_mib");
  memory[2] = bytes(device, "used_mib") + bytes(device, "reserved_mib");
  memory[1] = memory[0] - memory[2];
  return memory[0] == 0 ? kNotSupported : 0;
}

int nvmlDeviceGetMemoryInfo_v2(void* device, unsigned long long* memory) {
  memory[1] = bytes(device, "memory_mib");
  memory[2] = bytes(device, "reserved_mib");
  memory[4] = bytes(device, "used_mib");
  memory[3] = memory[1] - memory[2] - memory[4];
  return memory[1] == 0 ? kNotSupported : 0;
}

int nvmlDeviceGetGpuFabricInfo(void* device, unsigned char* info) {
  constexpr int kState = 24;
  info[kState] = static_cast<unsigned char>(static_cast<Card*>(device)->number("fabric"));
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(void* device, unsigned* count, Process* records) {
  return give_processes(device, "computing", count, records);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(void* device, unsigned* count, Process* records) {
  return give_processes(device, "drawing", count, records);
}

int nvmlDeviceGetNvLinkState(void* device, unsigned link, unsigned* active) {
  *active = 1;
  return link < list(device, "nvlinks").size() ? 0 : kInvalidArgument;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void* device, unsigned link, PciInfo* pci) {
  return give_pci(Card{std::stoi(list(device, "nvlinks").at(link))}.fact("pci"), pci);
}
}
