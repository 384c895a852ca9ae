#pragma once

#include <fcntl.h>
#include <poll.h>

#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sys/clock.hpp"

namespace gpuden::sys {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int number) : number_(number) {}
  Fd(Fd&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Fd& operator=(Fd&& other) noexcept {
    reset(std::exchange(other.number_, -1));
    return *this;
  }
  Fd(const Fd&) = delete;
  Fd& operator=(const Fd&) = delete;
  ~Fd() { reset(); }

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void reset(int number = -1);

 private:
  int number_ = -1;
};

// No program that we start inherits it. None, with errno set, on failure.
Fd open_file(const std::string& path, int flags, mode_t mode = 0);

std::vector<int> numbers_of(const std::vector<Fd>& fds);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();
// Connected, and keeping the bounds of messages.
std::pair<Fd, Fd> make_socket_pair();

bool write_all(int fd, std::string_view bytes);
inline pollfd readable(int fd) { return {.fd = fd, .events = POLLIN, .revents = 0}; }
// Sleeps until one of `fds` is ready, which it reports, or the deadline passes.
bool wait_for(std::span<pollfd> fds, Deadline deadline);
inline void sleep_for(Duration span) { wait_for({}, from_now(span)); }
// False if the deadline passes first.
bool await_readable(int fd, Deadline deadline);
inline bool is_readable(int fd) { return await_readable(fd, Clock::now()); }
// Whether a short write would return at once, if only with an error.
bool is_writable(int fd);
void close_all_except(std::vector<int> kept);
// The same, and then the standard descriptors are /dev/null.
void keep_only(std::vector<int> kept);
// Occupies closed standard descriptors, close-on-exec, so that nothing of ours is mistaken for one.
void reserve_standard_descriptors();

}  // namespace gpuden::sys
