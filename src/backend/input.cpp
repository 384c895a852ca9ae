#include "backend/input.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "store/job_folder.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

namespace gpuden::backend {
namespace {

// A caller that has input for us writes it at once. Others leave their pipe open for ever.
constexpr sys::Duration kUntilFirstByte = 100ms;
constexpr sys::Duration kLongestSilence = 10s;
constexpr const char* kLetItRead = "have the job read it itself: gpuden submit sh -c 'COMMAND <FILE'";

[[noreturn]] void refuse_size() {
  throw sys::Error("standard input is larger than the limit of 64 MiB", kLetItRead);
}

// One that has been read from is a loop's.
std::string copy_file() {
  if (lseek(STDIN_FILENO, 0, SEEK_CUR) != 0) return "";
  const auto text = sys::read_all(STDIN_FILENO, store::kLargestAttachment);
  const int reason = errno;
  lseek(STDIN_FILENO, 0, SEEK_SET);
  if (!text && reason == EFBIG) refuse_size();
  return text.value_or("");
}

bool has_as(pid_t process, int fd, const std::optional<std::string>& pipe) {
  return sys::read_link(format("{}/fd/{}", sys::process_folder(process), fd)) == pipe;
}

bool await_hangup(sys::Duration longest) {
  std::array fds{pollfd{.fd = STDIN_FILENO}};
  return sys::wait_for(fds, sys::from_now(longest));
}

int count_waiting_bytes() {
  int size = 0;
  ioctl(STDIN_FILENO, FIONREAD, &size);
  return size;
}

std::string peek_into_pipe(const run::Listener& listener) {
  if (count_waiting_bytes() == 0) return "";
  if (!await_hangup(kUntilFirstByte)) {
    listener.notice("the job gets no input, since its caller shares that pipe and it has not ended");
    return "";
  }
  constexpr int kSetPipeSize = 1031;  // F_SETPIPE_SZ
  const int size = count_waiting_bytes();
  sys::Pipe copy = sys::make_pipe();
  fcntl(copy.write.get(), kSetPipeSize, std::max(size * 2, 1 << 16));
  if (tee(STDIN_FILENO, copy.write.get(), size, SPLICE_F_NONBLOCK) != size)
    sys::throw_errno("copy standard input");
  copy.write.reset();
  return sys::read_all(copy.read.get(), size).value_or("");
}

// In `generate | gpuden submit`, the writer may take as long as it likes.
bool is_end_of_pipeline(const std::optional<std::string>& pipe) {
  return std::ranges::any_of(sys::descendants(getppid()), [&](const sys::Process& other) {
    if (other.pid == getpid()) return false;
    const Strings fds = sys::list_directory(sys::process_folder(other.pid) + "/fd");
    return std::ranges::any_of(fds, [&](const std::string& fd) {
      return fd != "0" && has_as(other.pid, sys::to_number<int>(fd).value_or(0), pipe);
    });
  });
}

std::string read_own_pipe(const std::optional<std::string>& pipe) {
  const bool is_patient = !await_hangup({}) && is_end_of_pipeline(pipe);
  if (!is_patient && !sys::await_readable(STDIN_FILENO, sys::from_now(kUntilFirstByte))) return "";
  std::string text;
  std::array<char, 1 << 16> buffer;
  while (true) {
    if (!sys::await_readable(STDIN_FILENO, is_patient ? sys::Deadline() : sys::from_now(kLongestSilence)))
      throw sys::Error("standard input has not ended", "close it, or add </dev/null");
    const auto size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size <= 0) return text;
    text.append(buffer.data(), size);
    if (text.size() > store::kLargestAttachment) refuse_size();
  }
}

}  // namespace

std::optional<std::string> copy_input(const run::Listener& listener) {
  struct stat status {};
  if (fstat(STDIN_FILENO, &status) != 0) return std::nullopt;
  const auto name = sys::read_link("/proc/self/fd/0");
  // Their descriptors cannot be seen, and they pass on their own input.
  const bool is_under_sudo =
      sys::is_one_of(sys::find_process(getppid()).value_or(sys::Process{}).name, "sudo su runuser doas");
  const bool is_shared = is_under_sudo || has_as(getppid(), STDIN_FILENO, name);
  std::string text;
  if (S_ISREG(status.st_mode)) {
    text = copy_file();
  } else if (S_ISFIFO(status.st_mode) && is_shared) {
    text = peek_into_pipe(listener);
  } else if ((S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)) && !is_shared) {
    text = read_own_pipe(name);
  }
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace gpuden::backend
