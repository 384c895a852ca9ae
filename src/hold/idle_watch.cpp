#include "hold/idle_watch.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "config/units.hpp"
#include "sys/child.hpp"
#include "sys/format.hpp"

namespace gpuden::hold {
namespace {

using Step = policy::Idleness::Step;

[[noreturn]] void take_sample(const LoadProbe& probe, const std::string& job_id, int output) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    // Above the standard descriptors, which a question to the driver needs for itself.
    const int result = fcntl(output, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    sys::close_all_except({result});
    sys::reserve_standard_descriptors();
    sys::set_process_title("load:" + job_id);
    const policy::LoadSample sample = probe.sample();
    sys::write_all(result, {reinterpret_cast<const char*>(&sample), sizeof sample});
  } catch (const std::exception&) {
    _exit(1);
  }
  _exit(0);
}

}  // namespace

sys::Deadline IdleWatch::next() const {
  if (!probe_.sample || sampler_) return std::nullopt;
  return std::max(idleness_.next_sample(), rest_until_);
}

bool IdleWatch::start_sampler() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  sys::Pipe pipe{sys::Fd(ends[0]), sys::Fd(ends[1])};
  const pid_t child = sys::fork_unseen();
  if (child == 0) take_sample(probe_, job_id_, pipe.write.get());
  if (child < 0) return false;
  sampler_ = child;
  asked_at_ = sys::Clock::now();
  result_ = std::move(pipe.read);
  return true;
}

void IdleWatch::dismiss_sampler() {
  if (sampler_) sys::dispose_of(*sampler_);
  sampler_.reset();
  result_.reset();
}

Step IdleWatch::advance() {
  // A sample that fails is one of unknown load.
  const policy::LoadSample unknown{.limit = probe_.idle_limit};
  if (sys::passed(next())) return start_sampler() ? Step::none : idleness_.note(sys::Clock::now(), unknown);
  if (!sampler_ || !sys::is_readable(fd())) return Step::none;
  policy::LoadSample sample;
  const bool is_whole = read(fd(), &sample, sizeof sample) == sizeof sample;
  dismiss_sampler();
  // Without persistence mode, each question starts every idle GPU, and holds up the jobs' own calls
  // meanwhile.
  if (sys::passed(asked_at_ + 2s)) rest_until_ = sys::from_now(3min);
  return idleness_.note(sys::Clock::now(), is_whole ? sample : unknown);
}

std::string IdleWatch::describe() const {
  return format("idle for over {} while others waited, which is this host's idle_limit",
                config::format_duration(idleness_.limit()));
}

std::string IdleWatch::warning() const {
  return format("{} has been {}; it will be ended in {} unless it uses a GPU", job_id_, describe(),
                config::format_duration(idleness_.warning_period()));
}

}  // namespace gpuden::hold
