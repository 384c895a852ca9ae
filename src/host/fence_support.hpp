#pragma once

#include "host/host.hpp"
#include "host/machine.hpp"

namespace gpuden::host {

// Lines of "landlock ABI", "root", and "automount FOLDER" for each that is directly in /.
std::string probe_fence_support();
// Only for a job that may be fenced, since it reads all mounts.
void read_fence_support(Machine& machine, Host& host);

}  // namespace gpuden::host
