#include "sys/child.hpp"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"

namespace gpuden::sys {
namespace {

// Ends a whole answer, so that the parent need not wait for a driver's slow exit.
constexpr char kComplete = '\0';

[[noreturn]] void answer_parent(const std::function<std::string()>& work, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    keep_only({output});  // stub libraries print banners
    write_all(output, work() + kComplete);
  } catch (const std::exception&) {
    _exit(1);
  }
  while (true) pause();
}

}  // namespace

pid_t fork_unseen() { return static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L)); }

void dispose_of(pid_t child) {
  kill(child, SIGKILL);
  const Time give_up = from_now(200ms);
  while (waitpid(child, nullptr, WNOHANG | __WALL) == 0 && !passed(give_up)) {
    const Fd exit = open_process(child);
    await_readable(exit.get(), exit ? give_up : from_now(100us));
  }
}

AskedChild::AskedChild(const std::function<std::string()>& work) {
  Pipe pipe = make_pipe();
  // Before 2.25, glibc's getpid() is stale in a child of fork_unseen().
  const auto parent = static_cast<pid_t>(syscall(SYS_getpid));
  pid_ = checked(fork(), "start a process");
  if (pid_ == 0) answer_parent(work, pipe.write.get(), parent);
  output_ = std::move(pipe.read);
}

AskedChild::~AskedChild() { dispose_of(pid_); }

bool AskedChild::await(Time deadline, const Chore& meanwhile) {
  std::array watched{readable(output_.get()), readable(meanwhile.fd)};
  while (!text_.ends_with(kComplete)) {
    if (!wait_for(watched, deadline)) return false;
    if (watched[1].revents != 0) meanwhile.on_ready();
    if (watched[0].revents == 0) {
      if (passed(deadline)) return false;
      continue;
    }
    std::array<char, 4096> buffer;
    const auto size = read(output_.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    text_.append(buffer.data(), size);
  }
  return true;
}

std::optional<std::string> AskedChild::answer() const {
  if (!text_.ends_with(kComplete)) return std::nullopt;
  return text_.substr(0, text_.size() - 1);
}

std::optional<std::string> ask_child(const std::function<std::string()>& work, Duration limit,
                                     const Chore& meanwhile) {
  AskedChild child(work);
  child.await(from_now(limit), meanwhile);
  return child.answer();
}

int await_exit(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) kill(child, SIGCONT);
  return status;
}

}  // namespace gpuden::sys
