#include "sys/whereabouts.hpp"

#include <sys/stat.h>

#include "sys/files.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

std::string boot_id() {
  return std::string(trim(read_value("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::uint32_t network_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/net", &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

// A PID namespace ends with its first process.
std::optional<std::string> find_passing_sandbox() {
  if (getpid() == 1) return "a container that was started for this one command";
  const auto first = find_process(1);
  if (!first) return std::nullopt;

  constexpr std::string_view kInitsOfOneCommand =
      "tini docker-init dumb-init catatonit podman-init appinit sinit";
  if (getppid() == 1 && contains(words(kInitsOfOneCommand), first->name))
    return "a container that was started for this one command";

  // Otherwise bubblewrap stays until its last process has ended.
  const std::string arguments = read_file(process_folder(1) + "/cmdline").value_or("");
  if (contains(split(arguments, '\0'), "--die-with-parent"))
    return "a sandbox of bubblewrap's with --die-with-parent";
  return std::nullopt;
}

}  // namespace gpuden::sys
