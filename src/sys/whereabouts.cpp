#include "sys/whereabouts.hpp"

#include <sys/stat.h>

#include "sys/errand.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

namespace {

std::uint32_t inode_of(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? static_cast<std::uint32_t>(status.st_ino) : 0;
}

// Empty if it has none.
std::string read_restrictions(const std::string& process) {
  const std::string status = read_file(process + "/status").value_or("");
  std::string restrictions;
  for (const auto line : lines_in(status)) {
    const bool is_about_them = line.starts_with("NoNewPrivs:") || line.starts_with("Seccomp");
    if (is_about_them && !line.ends_with("\t0")) restrictions += line;
  }
  return restrictions;
}

// Another user's links to namespaces cannot be read. The first mount's id and this file's inode tell as much.
std::string read_namespaces(const std::string& process) {
  const std::string mounts = read_value(process + "/mountinfo").value_or("");
  return format("{} {}", mounts.substr(0, mounts.find(' ')), inode_of(process + "/net/unix"));
}

// Without the middle column, which depends on who reads it.
std::string read_mapped_users(const std::string& process) {
  const std::string map = read_file(process + "/uid_map").value_or("");
  std::string users;
  for (const auto line : lines_in(map)) {
    if (const auto columns = words(line); columns.size() == 3)
      users += format("{} {} ", columns[0], columns[2]);
  }
  return users;
}

}  // namespace

std::string boot_id() {
  return std::string(trim(read_value("/proc/sys/kernel/random/boot_id").value_or("")));
}

std::uint32_t network_namespace() { return inode_of("/proc/self/ns/net"); }
std::uint32_t mount_namespace() { return inode_of("/proc/self/ns/mnt"); }

// A host or a container is what its first process is in. A process that has other restrictions, mounts or
// network than that one is in a sandbox.
Confinement find_confinement(pid_t pid) {
  constexpr std::uint32_t kHostsProcesses = 4026531836;
  const std::string folder = process_folder(pid);
  const std::string mounts = read_file(folder + "/mountinfo").value_or("");
  const std::string restrictions = read_restrictions(folder);
  const std::string users = read_mapped_users(folder);
  const auto first = find_process(1);

  // With hidepid, the first process cannot be seen.
  const bool is_restricted =
      first ? restrictions != read_restrictions(process_folder(1)) : !restrictions.empty();
  const bool has_own_namespaces = first && read_namespaces(folder) != read_namespaces(process_folder(1));
  if (is_restricted || has_own_namespaces || (first && first->name == "bwrap"))
    return {fingerprint(format("{} {} {} {}", boot_id(), read_namespaces(folder), restrictions, users)),
            true};

  const bool has_all_users = users.empty() || contains(words(users), "4294967295");
  if (has_all_users && inode_of("/proc/self/ns/pid") == kHostsProcesses) return {};
  // Docker and Podman mount this file from a folder that has the container's id in its name.
  std::string container;
  for (const auto line : lines_in(mounts)) {
    const auto fields = words(line);
    if (fields.size() > 4 && fields[4] == "/etc/hostname") container = fields[3];
  }
  return {fingerprint(format("{} {} {} {}", first ? first->name : "", restrictions, users, container))};
}

bool has_our_network(pid_t pid) {
  return inode_of(process_folder(pid) + "/net/unix") == inode_of("/proc/self/net/unix");
}

std::optional<bool> is_shutting_down() {
  if (!exists("/run/systemd/system")) return std::nullopt;
  const std::string answer =
      Errand({"systemctl", "is-system-running"}, from_now(3s), 1 << 16).finish().output;
  if (trim(answer) == "stopping") return true;
  if (is_one_of(trim(answer), "initializing starting running degraded maintenance")) return false;
  return std::nullopt;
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
