#include "launch/fence.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "launch/ssh_config.hpp"
#include "sys/child.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

using namespace std::chrono_literals;
using sys::checked;

// The old /dev stays mounted below the new one, with the hidden GPUs covered. /dev/ptmx works only beside its
// own pts folder, and a link into the old /dev costs far less than a mount.
constexpr const char* kWorkshop = "/dev/.gpuden";
constexpr const char* kOldDev = "/dev/.gpuden/dev";
constexpr const char* kCover = "/dev/.gpuden/cover";

std::string likely_cause(int error) {
  const auto setting = [](const char* path) {
    return std::string(sys::trim(sys::read_file(path).value_or("")));
  };
  if (error == ENOSPC) return "user.max_user_namespaces is used up or 0";
  if (geteuid() == 0) return "root lacks CAP_SYS_ADMIN here, as in most containers";
  if (setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1")
    return "AppArmor restricts them";
  if (setting("/proc/sys/kernel/unprivileged_userns_clone") == "0")
    return "kernel.unprivileged_userns_clone is 0";
  return std::strerror(error);
}

void enter_namespaces() {
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  try {
    checked(unshare(uid == 0 ? CLONE_NEWNS : CLONE_NEWNS | CLONE_NEWUSER), "unshare");
    if (uid != 0) {
      if (sys::exists("/proc/self/setgroups")) sys::write_file("/proc/self/setgroups", "deny");
      sys::write_file("/proc/self/uid_map", format("{0} {0} 1", uid));
      sys::write_file("/proc/self/gid_map", format("{0} {0} 1", gid));
    }
    // Slave, not private: home folders that the automounter adds later must still appear.
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "detach the mounts");
  } catch (const sys::Error&) {
    throw sys::Error(format("namespaces are refused ({})", likely_cause(errno)));
  }
}

void bind_mount(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0)
    sys::throw_errno("mount " + target);
}

// Programs that pass these on to a container, or check their type, expect the device itself and not a link.
bool must_be_real(std::string_view name) {
  return name.starts_with("nvidia") ||
         sys::contains(sys::words("null zero full random urandom tty fuse kfd"), name);
}

void carry_over(const sys::DirectoryEntry& entry) {
  const std::string source = format("{}/{}", kOldDev, entry.name);
  const std::string target = "/dev/" + entry.name;
  const std::string action = "make " + target;
  if (entry.type == DT_DIR || (entry.type != DT_LNK && must_be_real(entry.name))) {
    checked(entry.type == DT_DIR ? mkdir(target.c_str(), 0755) : mknod(target.c_str(), S_IFREG, 0), action);
    bind_mount(source, target);
    return;
  }
  const auto own_link = entry.type == DT_LNK ? sys::read_link(source) : std::nullopt;
  checked(symlink(own_link.value_or(".gpuden/dev/" + entry.name).c_str(), target.c_str()), action);
}

void replace_dev(const std::vector<std::string>& hidden) {
  const sys::Fd old(checked(open("/dev", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /dev"));
  checked(mount("gpuden", "/dev", "tmpfs", MS_NOSUID, "mode=755"), "mount a new /dev");
  checked(mkdir(kWorkshop, 0111), "make a folder in /dev");
  checked(mkdir(kOldDev, 0755), "make a folder in /dev");
  checked(mknod(kCover, S_IFREG, 0), "make a file in /dev");
  // The new /dev is mounted on the old one, and would otherwise be copied along with it.
  checked(mount(nullptr, "/dev", nullptr, MS_UNBINDABLE, nullptr), "set the new /dev apart");
  bind_mount(format("/proc/self/fd/{}", old.get()), kOldDev);
  checked(mount(nullptr, "/dev", nullptr, MS_PRIVATE, nullptr), "make the new /dev bindable");
  for (const auto& entry : sys::read_directory(old.get())) {
    if (sys::contains(hidden, "/dev/" + entry.name)) {
      bind_mount(kCover, format("{}/{}", kOldDev, entry.name));
    } else if (entry.name != sys::base_name(kWorkshop)) {
      carry_over(entry);
    }
  }
}

void adopt(const std::vector<FileCopy>& files) {
  int number = 0;
  for (const auto& [path, content] : files) {
    const std::string copy = format("{}/ssh{}", kWorkshop, number++);
    sys::write_file(copy, content);
    bind_mount(copy, path);
  }
}

void confirm(const plan::Fence& fence) {
  for (const auto& node : fence.hidden) {
    if (sys::exists(node)) throw sys::Error(format("{} is still there behind the fence", node));
  }
  for (const auto& node : fence.kept)
    checked(access(node.c_str(), R_OK | W_OK), format("use {} behind the fence", node));
}

}  // namespace

void raise_fence(const plan::Fence& fence, const sys::Environment& caller) {
  const auto ssh_files = geteuid() == 0 ? std::vector<FileCopy>{} : ssh_files_owned_by_root(caller);
  enter_namespaces();
  const mode_t callers_umask = umask(022);
  replace_dev(fence.hidden);
  adopt(ssh_files);
  umask(callers_umask);
  // Read-only, or the driver's helper would make the missing device files again.
  checked(mount(nullptr, "/dev", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, nullptr),
          "seal /dev");
  confirm(fence);
}

std::optional<std::string> try_fence(const plan::Fence& fence, const sys::Environment& caller) {
  const auto attempt = [&]() -> std::string {
    try {
      raise_fence(fence, caller);
      return "";
    } catch (const sys::Error& error) {
      return error.what();
    }
  };
  const std::string failure = sys::ask_child(attempt, 5s).value_or("the attempt crashed or hung");
  return failure.empty() ? std::nullopt : std::optional(failure);
}

void load_nvidia_uvm() {
  if (sys::exists("/dev/nvidia-uvm")) return;
  // If the helper is missing or fails, CUDA fails in the same way without a fence.
  const auto load = [] {
    std::array<std::string, 3> words{"nvidia-modprobe", "-u", "-c=0"};
    const std::array<char*, 4> argv{words[0].data(), words[1].data(), words[2].data(), nullptr};
    pid_t helper = 0;
    if (posix_spawnp(&helper, argv[0], nullptr, nullptr, argv.data(), environ) == 0)
      waitpid(helper, nullptr, 0);
    return std::string();
  };
  sys::ask_child(load, 10s);
}

}  // namespace gpuden::launch
