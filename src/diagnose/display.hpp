#pragma once

#include <map>

#include "host/host.hpp"
#include "host/machine.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {

struct DisplayUse {
  bool running = false;  // otherwise it is only configured
  std::optional<bool> has_monitor;
  Strings evidence;
};

// The GPUs that X or a Wayland compositor renders on, which NVML cannot tell for every card.
std::map<host::GpuIndex, DisplayUse> find_displays(host::Machine& machine, const host::Host& host,
                                                   const sys::Environment& environment);

}  // namespace gpuden::diagnose
