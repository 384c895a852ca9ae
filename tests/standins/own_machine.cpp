// Preloaded on a pretend host, so that its PID namespace passes for a machine's first one and not for a
// container's. Namespaces below it show as what they are.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <string_view>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones
extern "C" ssize_t readlink(const char* path, char* target, size_t room) noexcept {
  const ssize_t size = syscall(SYS_readlinkat, AT_FDCWD, path, target, room);
  if (size < 0 || std::string_view(path) != "/proc/self/ns/pid") return size;

  std::array<char, 32> hosts{};
  const int file = open("/mnt/cards/pid-namespace", O_RDONLY | O_CLOEXEC);
  const bool is_known = read(file, hosts.data(), hosts.size() - 1) > 0;
  close(file);
  if (!is_known || std::string_view(target, size) != hosts.data()) return size;

  ssize_t written = 0;
  for (const char letter : std::string_view("pid:[4026531836]")) target[written++] = letter;
  return written;
}
