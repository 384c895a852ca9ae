#include "hold/detach.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "hold/logout.hpp"
#include "sys/child.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::hold {
namespace {

using Work = std::function<void(const Settled&)>;

// The exit codes of the process in between.
constexpr int kIsSafe = 0;
constexpr int kHasFailed = 1;
constexpr int kDiesAtLogout = 2;

// A second fork, so that a job which waits for all of its children does not wait for this one.
void fork_and_await(const std::string& title, const Work& work) {
  sys::Pipe starting = sys::make_pipe();
  const pid_t detached = sys::checked(fork(), "start a process");
  if (detached == 0) {
    setsid();
    sys::set_process_title(title);
    starting.read.reset();
    work([&] { starting.write.reset(); });
    _exit(0);
  }
  starting.write.reset();
  while (!sys::await_readable(starting.read.get(), sys::from_now(sys::Waker::kPeriod)))
    kill(detached, SIGCONT);
}

[[noreturn]] void leave_caller(const Detachment& how, const Work& work) {
  try {
    const sys::Waker while_it_starts;
    sys::block_all_signals();
    setsid();
    if (how.outlives == Outlives::logout && !escape_logout()) _exit(kDiesAtLogout);
    sys::checked(chdir("/"), "leave the working folder");
    sys::keep_only(how.kept);
    fork_and_await(how.title, work);
    _exit(kIsSafe);
  } catch (const std::exception&) {
    _exit(kHasFailed);
  }
}

}  // namespace

void detach(const Detachment& how, const Work& work) {
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, there is no exit code
  const pid_t child = sys::checked(fork(), "start a process");
  if (child == 0) leave_caller(how, work);

  const int status = sys::await_exit(child);
  if (status == W_EXITCODE(kDiesAtLogout, 0))
    throw sys::Error("systemd would end it when you log out, and your own systemd does not take it in",
                     "make sure that `systemd-run --user --scope true` works");
  if (status != W_EXITCODE(kIsSafe, 0)) throw sys::Error("cannot start a process that outlives this one");
}

void check_can_detach() {
  if (const auto sandbox = sys::find_passing_sandbox()) {
    throw sys::Error(format("this runs in {}, whose end would kill what it leaves behind", *sandbox),
                     "use `gpuden run`, which stays until the job has ended, or do this outside");
  }
}

}  // namespace gpuden::hold
