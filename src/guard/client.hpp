#pragma once

#include <string>
#include <vector>

#include "guard/protocol.hpp"
#include "sys/fd.hpp"

namespace gpuden::guard {

// Where this process stands.
enum class Stance {
  unguarded,
  outside,  // of any job, so that it may have to ask for what it cannot open
  in_job,
};

Stance find_stance();
// Throws the guard's reason, or what has become of the guard.
void ask(const Request& request, const std::vector<int>& lease = {});
// Out of the session, unless it is there already. False if the guard is off or does not do it.
bool seek_shelter();
// What NVML says of all GPUs. For a child with a deadline, since it waits for the driver.
std::string ask_lookout();

}  // namespace gpuden::guard
