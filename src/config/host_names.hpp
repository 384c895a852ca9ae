#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuden::config {

// Names for ssh, parted by commas or spaces, without repeats. Throws for one that ssh, or a shell that its
// configuration starts, could read as anything but a name.
std::vector<std::string> parse_host_names(std::string_view text);

}  // namespace gpuden::config
