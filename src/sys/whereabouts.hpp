#pragma once

#include <cstdint>
#include <optional>
#include <string>

// In which run of the kernel, and in which container or sandbox, this process is.
namespace gpuden::sys {

// Empty if it is unknown.
std::string boot_id();
// No two that exist at once have the same number. 0 if it is unknown.
std::uint32_t network_namespace();

// Names the sandbox, if it is known that the kernel will kill all that this process leaves behind.
std::optional<std::string> find_passing_sandbox();

}  // namespace gpuden::sys
