#include "sys/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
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

[[noreturn]] void answer(const std::function<std::string()>& work, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    close_all_except({output});
    // Fills the standard descriptors: stub libraries print banners.
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd)
      checked(open("/dev/null", O_RDWR), "open /dev/null");
    write_all(output, work() + kComplete);
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

// Kills and reaps. One that hangs in the driver cannot die, and is left behind.
void dispose_of(pid_t child) {
  using namespace std::chrono_literals;
  kill(child, SIGKILL);
  const Time give_up = Clock::now() + 200ms;
  while (waitpid(child, nullptr, WNOHANG) == 0 && !passed(give_up)) wait_for({}, Clock::now() + 100us);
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

std::optional<std::string> ask_child(const std::function<std::string()>& work, Duration limit,
                                     const Chore& meanwhile) {
  Pipe pipe = make_pipe();
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) answer(work, pipe.write.get());
  pipe.write.reset();

  const Time deadline = Clock::now() + limit;
  std::array watched{readable(pipe.read.get()), readable(meanwhile.fd)};
  std::string text;
  while (!text.ends_with(kComplete) && wait_for(watched, deadline)) {
    if (watched[1].revents != 0) meanwhile.on_ready();
    if (watched[0].revents == 0) {
      if (passed(deadline)) break;
      continue;
    }
    std::array<char, 4096> buffer;
    const auto size = read(pipe.read.get(), buffer.data(), buffer.size());
    if (size <= 0) break;
    text.append(buffer.data(), size);
  }
  dispose_of(child);
  if (!text.ends_with(kComplete)) return std::nullopt;
  text.pop_back();
  return text;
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
