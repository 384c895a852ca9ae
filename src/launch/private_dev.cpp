#include "launch/private_dev.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

using sys::checked;

// The old /dev stays mounted below the new one, with the hidden GPUs covered. /dev/ptmx works only beside its
// own pts folder, and a link into the old /dev costs far less than a mount.
constexpr const char* kWorkshop = "/dev/.gpuden";
constexpr const char* kOldDev = "/dev/.gpuden/dev";
constexpr const char* kCover = "/dev/.gpuden/cover";

// Programs that pass these on to a container, or check their type, expect the device itself and not a link.
bool must_be_real(std::string_view name) {
  return name.starts_with("nvidia") || sys::is_one_of(name, "null zero full random urandom tty fuse kfd");
}

// `folder` is below /dev, such as "" or "/dri".
void carry_over(const std::string& folder, const Strings& hidden) {
  for (const auto& entry : sys::read_directory(AT_FDCWD, kOldDev + folder)) {
    const std::string path = format("{}/{}", folder, entry.name);
    const std::string source = kOldDev + path;
    const std::string target = "/dev" + path;
    const std::string action = "make " + target;
    const auto is_inside = [&](const std::string& node) { return node.starts_with(target + "/"); };
    if (sys::contains(hidden, target)) {
      bind_mount(kCover, source);
    } else if (target == kWorkshop) {
      continue;
    } else if (entry.type == DT_DIR) {
      checked(mkdir(target.c_str(), 0755), action);
      if (std::ranges::any_of(hidden, is_inside)) {
        carry_over(path, hidden);
      } else {
        bind_mount(source, target);
      }
    } else if (entry.type != DT_LNK && (!folder.empty() || must_be_real(entry.name))) {
      checked(mknod(target.c_str(), S_IFREG, 0), action);
      bind_mount(source, target);
    } else {
      const auto own_link = entry.type == DT_LNK ? sys::read_link(source) : std::nullopt;
      checked(symlink(own_link.value_or(".gpuden/dev/" + entry.name).c_str(), target.c_str()), action);
    }
  }
}

void replace_dev(const Strings& hidden) {
  const sys::Fd old(checked(open("/dev", O_PATH | O_DIRECTORY | O_CLOEXEC), "open /dev"));
  checked(mount("gpuden", "/dev", "tmpfs", MS_NOSUID, "mode=755"), "mount a new /dev");
  checked(mkdir(kWorkshop, 0111), "make a folder in /dev");
  checked(mkdir(kOldDev, 0755), "make a folder in /dev");
  checked(mknod(kCover, S_IFREG, 0), "make a file in /dev");
  // The new /dev is mounted on the old one, and would otherwise be copied along with it. gVisor cannot set a
  // mount apart, so there the copy is taken off again.
  const bool is_apart = mount(nullptr, "/dev", nullptr, MS_UNBINDABLE, nullptr) == 0;
  bind_mount(format("/proc/self/fd/{}", old.get()), kOldDev);
  if (is_apart) {
    checked(mount(nullptr, "/dev", nullptr, MS_PRIVATE, nullptr), "make the new /dev bindable");
  } else {
    checked(umount2(kOldDev, MNT_DETACH), "uncover the old /dev");
  }
  carry_over("", hidden);
}

}  // namespace

void hide_devices(Namespaces& namespaces, const Strings& hidden) {
  const mode_t callers_umask = umask(022);
  replace_dev(hidden);
  namespaces.adopt_ssh_files(kWorkshop);
  umask(callers_umask);
  // Read-only, or the driver's helper would make the missing device files again.
  checked(mount(nullptr, "/dev", nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, nullptr),
          "seal /dev");
}

}  // namespace gpuden::launch
