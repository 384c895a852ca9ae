// Preloaded into gpuden, it stops or kills a process at a chosen point. With TRIPWIRE="bind 3 19", a process
// sends itself signal 19 after its third bind(), and first makes the file /tmp/tripped. With
// TRIPWIRE=date, each look at the date finds it in another year. With TRIPWIRE=/some/file, reading
// that file never ends. In place of a function, "caller", "runner", "front" or "keeper" counts all of these
// calls, in the process that has that part in a submitted job.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <filesystem>
#include <sstream>
#include <string>

namespace {

std::string own_part() {
  std::array<char, 16> name{};
  prctl(PR_GET_NAME, name.data());
  const std::string_view title = name.data();
  if (title.starts_with("submit:")) return getsid(0) == getpid() ? "runner" : "front";
  if (title.starts_with("lease:")) return "keeper";
  return title == "gpuden" ? "caller" : "other";
}

int calls = 0;

template <typename... Args>
int pass(const char* name, Args... args) {
  const int result = reinterpret_cast<int (*)(Args...)>(dlsym(RTLD_NEXT, name))(args...);
  const int error = errno;
  const char* setting = std::getenv("TRIPWIRE");
  std::string function;
  int nth = 0;
  int signal = 0;
  std::istringstream(setting != nullptr ? setting : "") >> function >> nth >> signal;
  if ((function == name || function == own_part()) && ++calls == nth) {
    close(open("/tmp/tripped", O_CREAT | O_WRONLY, 0644));
    raise(signal);
  }
  errno = error;
  return result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {
int bind(int fd, const sockaddr* address, socklen_t size) noexcept { return pass("bind", fd, address, size); }
int listen(int fd, int backlog) noexcept { return pass("listen", fd, backlog); }
pid_t fork() noexcept { return pass("fork"); }
int mkdir(const char* path, mode_t mode) noexcept { return pass("mkdir", path, mode); }
ssize_t recvmsg(int fd, msghdr* message, int flags) { return pass("recvmsg", fd, message, flags); }
int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  const char* setting = std::getenv("TRIPWIRE");
  static int looks = 0;
  if (clock == CLOCK_REALTIME && setting != nullptr && std::strcmp(setting, "date") == 0)
    time->tv_sec += ((getpid() + ++looks) % 7 - 3) * 40'000'000L;
  return result;
}
ssize_t read(int fd, void* buffer, size_t size) {
  const char* setting = std::getenv("TRIPWIRE");
  std::error_code ignored;
  if (setting != nullptr &&
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored) == setting)
    pause();
  return syscall(SYS_read, fd, buffer, size);
}
int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  return pass("timer_create", clock, event, timer);
}
ssize_t write(int fd, const void* bytes, size_t size) { return pass("write", fd, bytes, size); }
ssize_t send(int fd, const void* bytes, size_t size, int flags) {
  return pass("send", fd, bytes, size, flags);
}
int rename(const char* from, const char* to) noexcept { return pass("rename", from, to); }
int link(const char* from, const char* to) noexcept { return pass("link", from, to); }
int symlink(const char* from, const char* to) noexcept { return pass("symlink", from, to); }
int unshare(int flags) noexcept { return pass("unshare", flags); }
pid_t waitpid(pid_t pid, int* status, int options) { return pass("waitpid", pid, status, options); }
int unlinkat(int folder, const char* name, int flags) noexcept {
  return pass("unlinkat", folder, name, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
