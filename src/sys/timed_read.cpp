#include "sys/timed_read.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "sys/child.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

// The reader is a process, since only a process can be left behind. Every launch needs one, so it borrows our
// memory instead of copying it, which is quicker. That is safe because it allocates nothing,
// writes only to its own stack and to errno, and is killed before we go on.
namespace gpuden::sys {
namespace {

// Each file's text is followed by one of these, and the last by kComplete.
constexpr char kRead = '\x1e';
constexpr char kUnreadable = '\x1f';
constexpr char kComplete = '\0';
constexpr std::string_view kMarks("\x1e\x1f\0", 3);

struct Errand {
  const std::vector<std::string>& paths;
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

int run_errand(void* argument) {
  const Errand& errand = *static_cast<Errand*>(argument);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != errand.parent) return 1;
  keep_only(errand.output);
  for (const auto& path : errand.paths) {
    const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY));
    write_all(0, {file && copy_to_parent(file.get()) ? &kRead : &kUnreadable, 1});
  }
  write_all(0, {&kComplete, 1});
  return 0;
}

std::string collect(int input, Time deadline) {
  constexpr std::size_t kMostBytes = 16 << 20;
  std::string text;
  std::array<char, 4096> buffer;
  auto watched = readable(input);
  while (!text.ends_with(kComplete) && text.size() < kMostBytes && wait_for({&watched, 1}, deadline)) {
    const auto size = read(input, buffer.data(), buffer.size());
    if (size <= 0) break;
    text.append(buffer.data(), size);
  }
  return text;
}

}  // namespace

std::optional<std::vector<std::optional<std::string>>> read_in_time(const std::vector<std::string>& paths,
                                                                    Duration limit) {
  constexpr std::size_t kStackSize = 64 << 10;
  // An earlier reader that still hangs has been killed, and will never touch it again.
  alignas(16) static std::array<char, kStackSize> stack;
  Pipe pipe = make_pipe();
  Errand errand{paths, pipe.write.get(), getpid()};
  const pid_t reader =
      checked(clone(run_errand, stack.end(), CLONE_VM | SIGCHLD, &errand), "start a process");
  pipe.write.reset();
  const std::string answer = collect(pipe.read.get(), Clock::now() + limit);
  dispose_of(reader);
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
