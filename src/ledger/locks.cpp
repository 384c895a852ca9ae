#include "ledger/locks.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include <array>
#include <set>

#include "host/machine.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/library.hpp"
#include "sys/passing.hpp"
#include "sys/text.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::ledger {
namespace {

// F_OFD_GETLK and F_OFD_SETLK, which old systems' headers lack.
constexpr int kTestLock = 36;
constexpr int kSetLock = 37;
constexpr off_t kBytesOfAName = off_t{1} << 32;

off_t first_byte_of(std::string_view name) {
  constexpr int kBitsLeftOut = 34;
  const std::uint64_t hash = sys::to_number<std::uint64_t>(sys::fingerprint(name), 16).value_or(0);
  // FNV's high bits hardly depend on a text's last letters, so the low ones are taken.
  return static_cast<off_t>(hash << kBitsLeftOut >> kBitsLeftOut) * kBytesOfAName;
}

struct flock describe_lock(short kind, off_t start, off_t length) {
  struct flock lock {};
  lock.l_type = kind;
  lock.l_start = start;
  lock.l_len = length;
  return lock;
}

// Anyone else's lock, such as one on the whole file, is no lease.
bool has_lease_in(const sys::Fd& file, off_t start, off_t length) {
  struct flock lock = describe_lock(F_WRLCK, start, length);
  if (length == 0 || fcntl(file.get(), kTestLock, &lock) != 0) return false;
  return lock.l_type == F_RDLCK && lock.l_len == 1;
}

// A network file system would show the lock to other hosts, whose GPUs have the same addresses.
bool is_local(const sys::Fd& file) {
  constexpr std::array<std::uint32_t, 10> kLocalKinds{
      0xef53,      // ext2 to ext4
      0x58465342,  // XFS
      0x9123683e,  // Btrfs
      0x2fc12fc1,  // ZFS
      0xf2f52010,  // F2FS
      0x73717368,  // SquashFS
      0xe0f5e1e2,  // EROFS
      0x794c7630,  // overlay
      0x01021994,  // tmpfs, and so /dev
      0x62656572,  // sysfs
  };
  struct statfs facts {};
  return fstatfs(file.get(), &facts) == 0 &&
         sys::contains(kLocalKinds, static_cast<std::uint32_t>(facts.f_type));
}

// A sandbox mostly has the host's /dev or /sys, and a container has the driver's libraries mounted in. Where
// a vendor has none of those, gpuden's own file can be mounted in.
std::set<std::string> list_common_files(const Strings& gpus) {
  std::set<std::string> paths{"/proc/self/exe"};
  for (const std::string& key : gpus)
    paths.insert(format("/sys/bus/pci/devices/{}/vendor", key.substr(0, key.find('+'))));
  // Opening it starts no GPU, but would load a driver that has been unloaded.
  if (host::is_nvidia_driver_loaded()) paths.insert("/dev/nvidiactl");
  for (const char* library : {"libnvidia-ml.so.1", "libcuda.so.1"}) {
    for (std::string& path : sys::find_drivers_library(library)) paths.insert(std::move(path));
  }
  return paths;
}

}  // namespace

Locks::Locks(const Strings& gpus) : own_namespace_(sys::network_namespace()) {
  for (const std::string& path : list_common_files(gpus)) {
    sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (!file && (errno == EMFILE || errno == ENFILE)) sys::throw_errno("open " + path);
    if (file && is_local(file)) files_.push_back(std::move(file));
  }
}

void Locks::post(std::string_view name) const {
  for (const sys::Fd& file : files_) {
    struct flock lock = describe_lock(F_RDLCK, first_byte_of(name) + own_namespace_, 1);
    // Only a kernel or a file without such locks refuses, and then nobody else has one there either.
    fcntl(file.get(), kSetLock, &lock);
  }
}

bool Locks::is_posted_elsewhere(std::string_view name) const {
  const off_t first = first_byte_of(name);
  const off_t own = own_namespace_;
  return std::ranges::any_of(files_, [&](const sys::Fd& file) {
    return has_lease_in(file, first, own) || has_lease_in(file, first + own + 1, kBytesOfAName - own - 1);
  });
}

// They wait unread in a socket, so that a job has no file of the driver's open that it has not opened itself.
std::vector<sys::Fd> Locks::keep() && {
  auto [entrance, exit] = sys::make_socket_pair();
  std::vector<sys::Fd> kept;
  kept.push_back(std::move(exit));
  return sys::send_descriptors(entrance.get(), sys::numbers_of(files_)) ? std::move(kept) : std::move(files_);
}

}  // namespace gpuden::ledger
