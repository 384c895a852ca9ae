#include "host/program_probe.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "sys/argv.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

constexpr int kNotFound = 127;

}  // namespace

std::string probe_program(const std::string& command) {
  const auto parts = sys::lines_in(command);
  Strings words(parts.begin(), parts.end());
  sys::Pipe pipe = sys::make_pipe();
  const pid_t child = sys::checked(fork(), "start a program");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(pipe.write.get(), STDOUT_FILENO);
    dup2(pipe.write.get(), STDERR_FILENO);
    execvp(words[0].c_str(), sys::as_argv(words).data());
    _exit(kNotFound);
  }
  pipe.write.reset();
  constexpr std::size_t kLongestOutput = 16 << 20;
  std::string output = sys::read_all(pipe.read.get(), kLongestOutput).value_or("");
  pipe.read.reset();
  std::erase(output, '\0');
  int status = 0;
  sys::checked(waitpid(child, &status, 0), "wait for a program");
  return WEXITSTATUS(status) == kNotFound && output.empty() ? "" : format("{}\n{}", status, output);
}

}  // namespace gpuden::host
