#pragma once

#include "host/machine.hpp"
#include "sys/pci_address.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {

// A graphics card that X is configured to draw on.
struct XorgDevice {
  std::string driver;
  std::optional<sys::PciAddress> pci;
  Strings trail;  // "FILE:LINE: TEXT" for each line that leads to it
};

// Reads xorg.conf and the xorg.conf.d folders as X does, and follows layout to screen to device.
std::vector<XorgDevice> xorg_devices(host::Machine& machine);

// X writes "PCI:BUS@DOMAIN:DEVICE:FUNCTION", in decimal, with the domain optional.
std::optional<sys::PciAddress> parse_bus_id(std::string_view text);
std::string format_bus_id(sys::PciAddress pci);

}  // namespace gpuden::diagnose
