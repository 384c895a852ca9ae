#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "sys/text.hpp"

namespace gpuden::guard {

enum class Manager { system, user };

// A unit's property as busctl takes it: its name, its type, and its values.
using Property = Strings;

std::vector<Property> limit_memory(std::uint64_t bytes);
// Has systemd put the process into a new scope. Returns that cgroup's path once it is there.
std::string start_scope(Manager manager, const std::string& name, pid_t pid,
                        std::vector<Property> properties);
// In the unified hierarchy, such as "/user.slice". Empty if there is no such process.
std::string cgroup_of(pid_t pid);
// Whether it is in a scope that the guard has made for a job, or for a process that waits or reserves.
bool is_a_jobs(std::string_view cgroup);
bool is_sheltered(std::string_view cgroup);

}  // namespace gpuden::guard
