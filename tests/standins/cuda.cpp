// A stand-in for libcuda, which tests/nvidia holds against the real one. It shares no code with gpuden.

#include "cuda.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <regex>
#include <sstream>

#include "cards.hpp"

namespace {

std::vector<Card> visible;
bool has_started = false;
constexpr int kNotInitialized = 3;

constexpr int kNoDevice = 100;
constexpr int kInvalidDevice = 101;

bool starts_uuid(const std::string& entry, Card card) {
  std::smatch start;
  if (!std::regex_search(entry, start, std::regex("^GPU-((?:[0-9a-fA-F]-?){1,32})"))) return false;
  std::string digits = start[1];
  std::string own = card.fact("uuid").substr(4);
  std::erase(digits, '-');
  std::erase(own, '-');
  return strncasecmp(digits.c_str(), own.c_str(), digits.size()) == 0;
}

std::vector<Card> matching(const std::vector<Card>& cards, const std::string& entry, bool by_uuid) {
  std::vector<Card> matches;
  char* end = nullptr;
  const auto number = static_cast<unsigned>(std::strtoul(entry.c_str(), &end, 10));
  for (std::size_t i = 0; i < cards.size(); ++i) {
    if (by_uuid ? starts_uuid(entry, cards[i]) : end != entry.c_str() && number == i)
      matches.push_back(cards[i]);
    for (const Card instance : cards[i].instances()) {
      if (instance.fact("uuid") == entry) matches.push_back(instance);
    }
  }
  return matches;
}

// Nothing if it names a GPU twice.
std::optional<std::vector<Card>> masked(const std::vector<Card>& cards, const std::string& mask) {
  std::vector<Card> shown;
  std::istringstream entries(mask);
  for (std::string entry; std::getline(entries, entry, ',');) {
    const auto matches = matching(cards, entry, mask.starts_with("GPU-") || mask.starts_with("MIG-"));
    if (matches.size() != 1) break;
    if (std::any_of(shown.begin(), shown.end(), [&](Card card) { return card.rank == matches[0].rank; }))
      return std::nullopt;
    shown.push_back(matches[0]);
  }
  return shown;
}

}  // namespace

int cuInit(unsigned /*flags*/) {
  if (!can_open("/dev/nvidia-uvm") && !can_open("/dev/dxg")) return 999;
  const char* chosen_order = std::getenv("CUDA_DEVICE_ORDER");
  const std::string order = chosen_order != nullptr ? chosen_order : "FASTEST_FIRST";
  if (order != "FASTEST_FIRST" && order != "PCI_BUS_ID") return kInvalidDevice;
  has_started = true;
  visible = open_cards();
  std::erase_if(visible, [](Card card) { return card.fact("lost") == "1"; });
  if (order == "FASTEST_FIRST") {
    std::stable_sort(visible.begin(), visible.end(), [](Card left, Card right) {
      return std::stoi(left.fact("speed")) > std::stoi(right.fact("speed"));
    });
  }
  if (const char* mask = std::getenv("CUDA_VISIBLE_DEVICES")) {
    const auto shown = masked(visible, mask);
    visible = shown.value_or(std::vector<Card>{});
    if (!shown) return kInvalidDevice;
  }
  // An MPS client is shown what its daemon has.
  if (const std::string served = slurp("/mnt/cards/mps"); !served.empty())
    std::erase_if(visible,
                  [&](Card card) { return served.find(std::to_string(card.rank)) == std::string::npos; });
  for (Card& card : visible) {
    if (const auto instances = card.instances(); !instances.empty()) card = instances[0];
  }
  return visible.empty() ? kNoDevice : 0;
}

int cuDeviceGetCount(int* count) {
  if (!has_started) return kNotInitialized;
  *count = static_cast<int>(visible.size());
  return 0;
}

int cuDeviceGet(int* device, int ordinal) {
  if (ordinal < 0 || ordinal >= std::ssize(visible)) return kInvalidDevice;
  *device = visible[ordinal].rank;
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  *value = Card{device}.fact("display") == "1" ? 1 : 0;
  return attribute == 17 ? 0 : 1;
}

int cuDeviceGetUuid_v2(unsigned char* bytes, int device) {
  Card{device}.copy_uuid(bytes);
  return 0;
}

// For a MIG instance, the first version gives its card's.
int cuDeviceGetUuid(unsigned char* bytes, int device) {
  const std::string parent = Card{device}.fact("parent");
  return cuDeviceGetUuid_v2(bytes, parent.empty() ? device : std::stoi(parent));
}

int cuDeviceGetPCIBusId(char* text, int size, int device) {
  std::snprintf(text, size, "%s", Card{device}.fact("pci").c_str());
  return 0;
}

// Enough for one kernel, which it takes to square a number. A card's `kernel_error` spoils the result.
extern "C" {
int cuCtxCreate_v2(void** /*context*/, unsigned /*flags*/, int device) {
  std::ofstream("/mnt/cards/contexts", std::ios::app) << device << " " << getpid() << "\n";
  return 0;
}
int cuModuleLoadData(void** /*module*/, const char* text) {
  std::ofstream("/tmp/loaded.ptx") << text;
  return 0;
}
int cuModuleGetFunction(void** /*function*/, void* /*module*/, const char* /*name*/) { return 0; }
int cuMemAlloc_v2(void** memory, std::size_t /*size*/) {
  static unsigned word = 0;
  *memory = &word;
  return 0;
}
int cuLaunchKernel(void* /*function*/, unsigned /*x*/, unsigned /*y*/, unsigned /*z*/, unsigned /*block_x*/,
                   unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared*/, void* /*stream*/,
                   void** parameters, void** /*extra*/) {
  const unsigned number = *static_cast<unsigned*>(parameters[1]);
  **static_cast<unsigned**>(parameters[0]) = number * number + visible.at(0).number("kernel_error");
  return 0;
}
int cuMemcpyDtoH_v2(void* target, const void* source, std::size_t size) {
  std::memcpy(target, source, size);
  return 0;
}
}
