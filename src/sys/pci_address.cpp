#include "sys/pci_address.hpp"

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

std::optional<PciAddress> PciAddress::parse(std::string_view text) {
  const auto dot = text.find('.');
  auto fields = split(text.substr(0, dot), ':');
  if (fields.size() == 2) fields.insert(fields.begin(), "0");
  if (fields.size() != 3) return std::nullopt;
  const auto domain = to_number<unsigned>(fields[0], 16);
  const auto bus = to_number<unsigned>(fields[1], 16);
  const auto device = to_number<unsigned>(fields[2], 16);
  const auto function = to_number<unsigned>(dot == std::string_view::npos ? "0" : text.substr(dot + 1), 16);
  if (!domain || !bus || !device || !function || *bus > 0xff || *device > 0x1f || *function > 7) {
    return std::nullopt;
  }
  return PciAddress{*domain, *bus, *device, *function};
}

std::string PciAddress::text() const {
  return format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
}

}  // namespace gpuden::sys
