#include "guardd/occupants.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "guard/scope.hpp"
#include "guardd/proof.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guardd {
namespace {

// The parts of struct statx that are read here. Unlike stat, it can be told to ask no file server, which may
// hang.
struct FileStatus {
  std::array<char, 28> before_mode;
  std::uint16_t mode;
  std::array<char, 98> before_device;
  std::uint32_t major;
  std::uint32_t minor;
  std::array<char, 120> rest;
};
static_assert(sizeof(FileStatus) == 256);

std::optional<guard::Device> device_at(const std::string& path) {
#if defined(SYS_statx)
  constexpr long kStatx = SYS_statx;
#elif defined(__x86_64__)
  constexpr long kStatx = 332;
#else
  constexpr long kStatx = 291;
#endif
  constexpr int kDontSync = 0x4000;
  constexpr int kWantType = 1;
  FileStatus status{};
  if (syscall(kStatx, AT_FDCWD, path.c_str(), kDontSync, kWantType, &status) != 0 || !S_ISCHR(status.mode))
    return std::nullopt;
  return guard::to_device(status.major, status.minor);
}

}  // namespace

std::vector<guard::Device> find_open_devices(pid_t pid, const std::vector<guard::Device>& among) {
  std::vector<guard::Device> found;
  for (const std::string& fd : sys::list_directory(format("/proc/{}/fd", pid))) {
    const auto device = device_at(format("/proc/{}/fd/{}", pid, fd));
    if (device && sys::contains(among, *device) && !sys::contains(found, *device)) found.push_back(*device);
  }
  return found;
}

std::vector<Occupant> find_occupants(const std::vector<guard::Device>& devices,
                                     const std::function<bool(const Occupant&)>& matters) {
  std::vector<Occupant> occupants;
  if (devices.empty()) return occupants;
  for (const std::string& name : sys::list_directory("/proc")) {
    const auto process = sys::find_process(sys::to_number<pid_t>(name).value_or(0));
    constexpr pid_t kKernelThreads = 2;
    if (!process || process->parent == kKernelThreads) continue;
    Occupant each{*process, real_user_of(process->pid).value_or(0), guard::cgroup_of(process->pid)};
    if (!matters(each)) continue;
    each.devices = find_open_devices(process->pid, devices);
    if (!each.devices.empty()) occupants.push_back(std::move(each));
  }
  return occupants;
}

}  // namespace gpuden::guardd
