#include "sys/errand.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/argv.hpp"
#include "sys/child.hpp"
#include "sys/error.hpp"

namespace gpuden::sys {
namespace {

[[noreturn]] void become(Strings& command, const Pipe& output, const Pipe& errors) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output.write.get(), STDOUT_FILENO);
  dup2(errors.write.get(), STDERR_FILENO);
  execvp(command[0].c_str(), as_argv(command).data());
  write_all(STDERR_FILENO, "cannot run " + command[0] + ": " + std::strerror(errno));
  _exit(127);
}

}  // namespace

Errand::Errand(Strings command, Time deadline, std::size_t most_bytes)
    : deadline_(deadline), most_bytes_(most_bytes) {
  Pipe output = make_pipe();
  Pipe errors = make_pipe();
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, the exit code is lost
  const pid_t child = checked(fork(), "start " + command[0]);
  if (child == 0) become(command, output, errors);
  pid_ = child;
  exit_.emplace(find_process(child).value_or(Process{}));
  output_ = std::move(output.read);
  errors_ = std::move(errors.read);
}

Errand::~Errand() {
  if (!pid_) return;
  kill(-*pid_, SIGKILL);
  dispose_of(*pid_);
}

void Errand::add_to(Poll& poll) const {
  poll.on(output_.get());
  poll.on(errors_.get());
  if (exit_) exit_->add_to(poll);
  poll.until(deadline_);
}

void Errand::gather(Fd& pipe, std::string& text) const {
  std::array<char, 1 << 16> buffer;
  while (pipe && text.size() <= most_bytes_ && is_readable(pipe.get())) {
    const auto size = read(pipe.get(), buffer.data(), buffer.size());
    if (size <= 0) return pipe.reset();
    text.append(buffer.data(), size);
  }
}

// Its exit counts, and not the end of its pipes, which a background process may keep open.
std::optional<Errand::Result> Errand::advance() {
  int status = 0;
  if (pid_ && waitpid(*pid_, &status, WNOHANG) != 0) {
    pid_.reset();
    result_.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  gather(output_, result_.output);
  gather(errors_, result_.errors);
  if (std::max(result_.output.size(), result_.errors.size()) > most_bytes_) return Result{End::said_too_much};
  if (!pid_) return result_;
  return passed(deadline_) ? std::optional(Result{End::timed_out}) : std::nullopt;
}

Errand::Result Errand::finish() {
  while (true) {
    if (auto result = advance()) return std::move(*result);
    Poll poll;
    add_to(poll);
    poll.sleep();
  }
}

}  // namespace gpuden::sys
