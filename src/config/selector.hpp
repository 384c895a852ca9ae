#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sys/pci_address.hpp"

namespace gpuden::config {

// A GPU's host-wide rank by PCI address: neither its device minor nor its number in a mask.
enum class GpuIndex : int {};
constexpr int number(GpuIndex index) { return static_cast<int>(index); }

struct UuidPrefix {
  std::string text;  // always starts "GPU-" or "MIG-"
};
struct ModelText {
  std::string text;
};

// One way in which a person names GPUs.
struct Selector {
  std::variant<GpuIndex, UuidPrefix, sys::PciAddress, ModelText> value;
  std::string text;  // for messages
};

// Throws past the limit on the selectors of one list.
void check_count(std::size_t selectors);

// The list that -G takes: indices, ranges, UUIDs or their prefixes, PCI addresses.
std::vector<Selector> parse_gpu_ids(std::string_view list);
// In settings, what is no such list is text from a model's name.
std::vector<Selector> parse_selector(std::string_view text);

}  // namespace gpuden::config
