#include "sys/fd.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

void Fd::reset(int number) {
  if (number_ >= 0) close(number_);
  number_ = number;
}

Fd open_file(const std::string& path, int flags, mode_t mode) {
  return Fd(open(path.c_str(), flags | O_CLOEXEC, mode));
}

std::vector<int> numbers_of(const std::vector<Fd>& fds) {
  std::vector<int> numbers;
  for (const auto& fd : fds) numbers.push_back(fd.get());
  return numbers;
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {.read = Fd(ends[0]), .write = Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool write_all(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT, .revents = 0};
      wait_for({&writable, 1}, std::nullopt);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

bool wait_for(std::span<pollfd> fds, Deadline deadline) {
  while (true) {
    const auto left = to_timespec(deadline ? std::max(*deadline - Clock::now(), Duration{}) : Duration{});
    const int ready = ppoll(fds.data(), fds.size(), deadline ? &left : nullptr, nullptr);
    if (ready >= 0 || errno != EINTR) return checked(ready, "wait for events") > 0;
  }
}

bool await_readable(int fd, Deadline deadline) {
  auto watched = readable(fd);
  return wait_for({&watched, 1}, deadline);
}

bool is_writable(int fd) {
  pollfd watched{.fd = fd, .events = POLLOUT, .revents = 0};
  return poll(&watched, 1, 0) == 1;
}

void close_all_except(std::vector<int> kept) {
  constexpr long kCloseRange = 436;  // on every architecture, from Linux 5.9
  std::ranges::sort(kept);
  unsigned first = 0;
  for (const unsigned fd : kept) {
    if (fd > first) syscall(kCloseRange, first, fd - 1, 0);
    first = fd + 1;
  }
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return;
  for (const auto& name : list_directory("/proc/self/fd")) {
    const auto fd = to_number<int>(name);
    if (fd && !contains(kept, *fd)) close(*fd);
  }
}

void keep_only(std::vector<int> kept) {
  close_all_except(std::move(kept));
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) checked(open("/dev/null", O_RDWR), "open /dev/null");
}

void reserve_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) checked(open("/", O_PATH | O_CLOEXEC), "reserve a closed descriptor");
  }
}

}  // namespace gpuden::sys
