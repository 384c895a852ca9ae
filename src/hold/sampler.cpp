#include "hold/sampler.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "sys/child.hpp"

namespace gpuden::hold {
namespace {

[[noreturn]] void answer(const std::string& title, const std::function<std::string()>& work, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    // Above the standard descriptors, which a question to the driver needs for itself.
    const int result = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    sys::close_all_except({result});
    sys::reserve_standard_descriptors();
    sys::set_process_title(title);
    sys::write_all(result, work());
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

bool Sampler::start_child(const std::string& title, const std::function<std::string()>& work) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  sys::Pipe pipe{sys::Fd(ends[0]), sys::Fd(ends[1])};
  const pid_t child = sys::fork_unseen();
  if (child == 0) answer(title, work, pipe.write.get());
  if (child < 0) return false;
  pid_ = child;
  result_ = std::move(pipe.read);
  return true;
}

void Sampler::dismiss() {
  if (pid_) sys::dispose_of(*pid_);
  pid_.reset();
  result_.reset();
}

}  // namespace gpuden::hold
