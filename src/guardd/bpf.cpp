#include "guardd/bpf.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "sys/error.hpp"

namespace gpuden::guardd {
namespace {

enum Command : std::uint8_t {
  kMakeMap = 0,
  kUpdate = 2,
  kDelete = 3,
  kNextKey = 4,
  kLoad = 5,
  kPin = 6,
  kGetPinned = 7,
  kAttach = 8,
  kDetach = 9,
  kQuery = 16
};
constexpr std::uint32_t kHashMap = 1;
constexpr std::uint32_t kDeviceProgram = 15;
constexpr std::uint32_t kOnDeviceAccess = 6;
constexpr std::uint32_t kMostPasses = 8192;

struct MapShape {
  std::uint32_t type, key_size, value_size, most_entries;
};
struct MapEntry {
  std::uint32_t map, unused;
  std::uint64_t key, value, flags;
};
struct Code {
  std::uint32_t type, length;
  std::uint64_t instructions, licence;
};
struct Pin {
  std::uint64_t path;
  std::uint32_t object, flags;
};
struct Link {
  std::uint32_t cgroup, program, event, flags;
};

struct Query {
  std::uint32_t cgroup, event, flags, how;
  std::uint64_t programs;
  std::uint32_t count;
  std::array<std::uint32_t, 9> later_results;  // newer kernels write these too
};

std::uint64_t address(const void* data) { return reinterpret_cast<std::uintptr_t>(data); }
std::uint32_t number(const sys::Fd& fd) { return fd.get(); }

template <typename Arguments>
int call(Command command, Arguments&& arguments) {
#if defined(SYS_bpf)
  constexpr long kBpf = SYS_bpf;
#else
  constexpr long kBpf = 321;  // only x86-64 has headers that are so old
#endif
  return static_cast<int>(syscall(kBpf, command, &arguments, sizeof arguments));
}

sys::Fd open_cgroup(const std::string& cgroup) {
  return sys::open_file(("/sys/fs/cgroup" + cgroup), O_RDONLY | O_DIRECTORY);
}

}  // namespace

sys::Fd load_program(const std::vector<Instruction>& code) {
  Code arguments{kDeviceProgram, static_cast<std::uint32_t>(code.size()), address(code.data()),
                 address("MIT")};
  return sys::Fd(sys::checked(call(kLoad, arguments), "load a device program"));
}

void attach(const sys::Fd& program, const std::string& cgroup, Attachment how) {
  const sys::Fd folder = open_cgroup(cgroup);
  if (!folder) sys::throw_errno("open the cgroup " + cgroup);
  sys::checked(
      call(kAttach, Link{number(folder), number(program), kOnDeviceAccess, static_cast<std::uint32_t>(how)}),
      "attach a device program to the cgroup " + cgroup);
}

void detach(const sys::Fd& program, const std::string& cgroup) {
  call(kDetach, Link{number(open_cgroup(cgroup)), number(program), kOnDeviceAccess, 0});
}

bool has_program(const std::string& cgroup) {
  const sys::Fd folder = open_cgroup(cgroup);
  Query query{.cgroup = number(folder), .event = kOnDeviceAccess};
  return call(kQuery, query) == 0 && query.count > 0;
}

std::optional<std::uint64_t> id_of_cgroup(const std::string& cgroup) {
  struct stat status {};
  if (fstat(open_cgroup(cgroup).get(), &status) != 0) return std::nullopt;
  return status.st_ino;
}

sys::Fd make_set() {
  return sys::Fd(
      sys::checked(call(kMakeMap, MapShape{kHashMap, sizeof(Pass), 1, kMostPasses}), "make a BPF map"));
}

void assign(const sys::Fd& set, const std::set<Pass>& passes) {
  std::set<Pass> present;
  Pass next;
  for (Pass last;
       call(kNextKey, MapEntry{number(set), 0, present.empty() ? 0 : address(&last), address(&next), 0}) == 0;
       last = next)
    present.insert(next);
  const char value = 1;
  for (const Pass& pass : passes) {
    if (!present.contains(pass))
      sys::checked(call(kUpdate, MapEntry{number(set), 0, address(&pass), address(&value), 0}),
                   "add to a BPF map");
  }
  for (const Pass& pass : present) {
    if (!passes.contains(pass))
      sys::checked(call(kDelete, MapEntry{number(set), 0, address(&pass), 0, 0}), "delete from a BPF map");
  }
}

void pin(const sys::Fd& object, const std::string& path) {
  sys::checked(call(kPin, Pin{address(path.c_str()), number(object), 0}), "pin " + path);
}

sys::Fd find_pinned(const std::string& path) {
  return sys::Fd(call(kGetPinned, Pin{address(path.c_str()), 0, 0}));
}

}  // namespace gpuden::guardd
