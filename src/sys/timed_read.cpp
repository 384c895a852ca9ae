#include "sys/timed_read.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/child.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

// The reader is a process, since only a process can be left behind. Every launch needs one, so it borrows our
// memory instead of copying it. That is safe because we only sleep until it has ended or been killed. So all
// that it reads must fit into a pipe.
namespace gpuden::sys {
namespace {

// Each file's text is followed by one of these, and the last by kComplete.
constexpr char kRead = '\x1e';
constexpr char kUnreadable = '\x1f';
constexpr char kComplete = '\0';
constexpr std::string_view kMarks("\x1e\x1f\0", 3);

struct ReadOrder {
  const Strings& paths;
  int output;
  pid_t parent;
};

// So that a reader which hangs keeps no pipe of the caller's open, and no lease.
void keep_only(int output) {
  constexpr long kCloseRange = 436;
  constexpr int kUsualLimit = 1024;
  dup2(output, 0);
  if (syscall(kCloseRange, 1, ~0U, 0) == 0) return;
  for (int fd = 1; fd < kUsualLimit; ++fd) close(fd);
}

bool copy_to_parent(int file) {
  std::array<char, 4096> buffer;
  while (true) {
    const auto size = read(file, buffer.data(), buffer.size());
    if (size <= 0) return size == 0;
    const char* end =
        std::remove_if(buffer.data(), buffer.data() + size, [](char byte) { return contains(kMarks, byte); });
    write_all(0, {buffer.data(), end});
  }
}

int read_for_parent(void* argument) {
  const ReadOrder& order = *static_cast<ReadOrder*>(argument);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != order.parent) return 1;
  keep_only(order.output);
  for (const auto& path : order.paths) {
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY));
    write_all(0, {file && copy_to_parent(file.get()) ? &kRead : &kUnreadable, 1});
  }
  write_all(0, {&kComplete, 1});
  return 0;
}

}  // namespace

std::optional<std::vector<std::optional<std::string>>> read_in_time(const Strings& paths, Duration limit) {
  constexpr std::size_t kStackSize = 64 << 10;
  // An earlier reader that still hangs has been killed, and will never touch it again.
  alignas(16) static std::array<char, kStackSize> stack;
  Pipe pipe = make_pipe();
  ReadOrder order{paths, pipe.write.get(), getpid()};
  const pid_t reader =
      checked(clone(read_for_parent, stack.end(), CLONE_VM | SIGCHLD, &order), "start a process");
  pipe.write.reset();
  // Only for its end, which is always reported.
  pollfd hang_up{.fd = pipe.read.get(), .events = 0, .revents = 0};
  const bool has_ended = wait_for({&hang_up, 1}, from_now(limit));
  dispose_of(reader);
  constexpr std::size_t kPipesSize = 64 << 10;
  const std::string answer = has_ended ? read_all(pipe.read.get(), kPipesSize).value_or("") : "";
  if (!answer.ends_with(kComplete)) return std::nullopt;

  std::vector<std::optional<std::string>> texts;
  for (std::string_view rest = answer; rest.front() != kComplete;) {
    const std::size_t end = rest.find_first_of(kMarks);
    texts.emplace_back();
    if (rest[end] == kRead) texts.back() = rest.substr(0, end);
    rest.remove_prefix(end + 1);
  }
  return texts;
}

}  // namespace gpuden::sys
