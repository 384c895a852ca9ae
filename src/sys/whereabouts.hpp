#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>

// In which run of the kernel, and in which container or sandbox, this process is.
namespace gpuden::sys {

// Empty if it is unknown.
std::string boot_id();
// No two that exist at once have the same number. 0 if it is unknown.
std::uint32_t network_namespace();
std::uint32_t mount_namespace();

struct Confinement {
  std::string name;         // empty on the host itself; a container has the same one after a reboot
  bool is_passing = false;  // it is a sandbox within the host or container, and will never be found again
};
Confinement find_confinement(pid_t pid);
bool has_our_network(pid_t pid);

// Nothing if no systemd says.
std::optional<bool> is_shutting_down();

// Names the sandbox, if it is known that the kernel will kill all that this process leaves behind.
std::optional<std::string> find_passing_sandbox();

}  // namespace gpuden::sys
