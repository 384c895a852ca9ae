#include "config/selector.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

// Larger numbers are models, such as 4090.
constexpr int kLargestIndex = 255;

bool is_hexadecimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

bool append_id(std::string_view id, std::vector<Selector>& selectors) {
  check_count(selectors.size());
  constexpr std::size_t kFirstUuidGroup = 8;
  const std::string lowered = sys::lower(id);
  const auto indices = sys::parse_ranges(id);
  if (indices && !indices->empty() && indices->back() <= kLargestIndex) {
    for (const int index : *indices) selectors.push_back({GpuIndex{index}, std::to_string(index)});
  } else if (const auto pci = sys::PciAddress::parse(id)) {
    selectors.push_back({*pci, std::string(id)});
  } else if (lowered.starts_with("gpu-") && is_hexadecimal(lowered.substr(4))) {
    selectors.push_back({UuidPrefix{"GPU-" + lowered.substr(4)}, std::string(id)});
  } else if (lowered.starts_with("mig-") && lowered.size() > 4) {
    selectors.push_back(
        {UuidPrefix{"MIG-" + sys::replace_all(lowered.substr(4), "gpu-", "GPU-")}, std::string(id)});
  } else if (is_hexadecimal(lowered) && lowered.size() >= kFirstUuidGroup) {
    selectors.push_back({UuidPrefix{"GPU-" + lowered}, std::string(id)});
  } else {
    return false;
  }
  return true;
}

}  // namespace

void check_count(std::size_t selectors) {
  if (selectors > 4096) throw sys::Error("the list names more GPUs than the limit of 4096");
}

std::vector<Selector> parse_gpu_ids(std::string_view list) {
  const char* help = "use indices (0,2), a range (0-3), UUIDs or their start (GPU-8932f9), or PCI addresses";
  std::vector<Selector> selectors;
  for (const auto id : sys::split(list, ',')) {
    if (!append_id(sys::trim(id), selectors)) throw sys::Error(format("'{}' names no GPU", id), help);
  }
  if (selectors.empty()) throw sys::Error("the list of GPUs is empty", help);
  return selectors;
}

std::vector<Selector> parse_selector(std::string_view text) {
  std::vector<Selector> selectors;
  for (const auto part : sys::split(text.empty() ? " " : text, ',')) {
    const std::string id(sys::trim(part));
    if (id.empty())
      throw sys::Error("a GPU selector is empty", "name an index, a UUID, a PCI address or a model");
    if (!append_id(id, selectors)) selectors.push_back({ModelText{id}, id});
  }
  return selectors;
}

}  // namespace gpuden::config
