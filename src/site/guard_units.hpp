#pragma once

#include <map>
#include <string>

namespace gpuden::site {

// The guard's systemd units, by name. The paths must need no quoting.
std::map<std::string, std::string> make_guard_units(const std::string& gpuden, const std::string& guard);

}  // namespace gpuden::site
