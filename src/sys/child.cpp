#include "sys/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace gpuden::sys {
namespace {

// Ends a whole answer, so that the parent need not wait for a driver's slow exit.
constexpr char kComplete = '\0';

[[noreturn]] void answer_parent(const std::function<std::string()>& work, int output, pid_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    close_all_except({output});
    // Fills the standard descriptors: stub libraries print banners.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd)
      checked(open("/dev/null", O_RDWR), "open /dev/null");
    write_all(output, work() + kComplete);
  } catch (const std::exception&) {
    _exit(1);
  }
  while (true) pause();
}

// A second fork, so that a job which waits for all of its children does not wait for the holder.
void fork_and_await(const std::function<void(const Settled&)>& work) {
  Pipe starting = make_pipe();
  const pid_t holder = checked(fork(), "start the lease's holder");
  if (holder == 0) {
    starting.read.reset();
    work([&] { starting.write.reset(); });
    _exit(0);
  }
  starting.write.reset();
  auto watched = readable(starting.read.get());
  while (!wait_for({&watched, 1}, Clock::now() + Waker::kPeriod)) kill(holder, SIGCONT);
}

}  // namespace

pid_t fork_unseen() { return static_cast<pid_t>(syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L)); }

void dispose_of(pid_t child) {
  using namespace std::chrono_literals;
  kill(child, SIGKILL);
  const Time give_up = Clock::now() + 200ms;
  while (waitpid(child, nullptr, WNOHANG | __WALL) == 0 && !passed(give_up)) {
    const Fd exit = open_process(child);
    auto watched = readable(exit.get());
    wait_for({&watched, 1}, exit ? give_up : Clock::now() + 100us);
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
  child.await(Clock::now() + limit, meanwhile);
  return child.answer();
}

void detach(const std::string& title, const std::vector<int>& kept,
            const std::function<void(const Settled&)>& work) {
  const pid_t child = checked(fork(), "start the lease's holder");
  if (child == 0) {
    try {
      const Waker while_it_starts;
      block_all_signals();
      setsid();
      checked(chdir("/"), "leave the working folder");
      set_process_title(title);
      close_all_except(kept);
      fork_and_await(work);
    } catch (const std::exception&) {
      _exit(1);
    }
    _exit(0);
  }
  int status = 0;
  while (waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status)) kill(child, SIGCONT);
  if (status != 0) throw Error("cannot start the lease's holder");
}

}  // namespace gpuden::sys
