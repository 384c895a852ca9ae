#pragma once

#include <functional>

#include "guard/rules.hpp"
#include "sys/process.hpp"

namespace gpuden::guardd {

// A process that has a device open, which no device program can take from it.
struct Occupant {
  sys::Process process;
  uid_t user = 0;
  std::string cgroup;
  std::vector<guard::Device> devices;
};

// Among all processes that pass `matters`, which is given them without their devices.
std::vector<Occupant> find_occupants(const std::vector<guard::Device>& devices,
                                     const std::function<bool(const Occupant&)>& matters);
std::vector<guard::Device> find_open_devices(pid_t pid, const std::vector<guard::Device>& among);

}  // namespace gpuden::guardd
