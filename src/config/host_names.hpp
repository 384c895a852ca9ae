#pragma once

#include <string_view>

#include "sys/text.hpp"

namespace gpuden::config {

// Names for ssh, parted by commas or spaces, without repeats. Throws for one that ssh, or a shell that its
// configuration starts, could read as anything but a name.
Strings parse_host_names(std::string_view text);

}  // namespace gpuden::config
