#include "sys/exit_watch.hpp"

#include <array>

namespace gpuden::sys {

ExitWatch::ExitWatch(Process process) : process_(std::move(process)), handle_(open_process(process_.pid)) {
  // The pid may have passed to another process.
  const auto now = find_process(process_.pid);
  if (!now || !is_same_process(*now, process_)) handle_.reset();
}

Deadline ExitWatch::next() const {
  if (handle_) return std::nullopt;
  return Clock::now() + std::chrono::milliseconds(200);
}

bool ExitWatch::has_ended() const { return handle_ ? is_readable(fd()) : !still_runs(process_); }

void ExitWatch::await() const {
  std::array watched{readable(fd())};
  while (!has_ended()) wait_for(watched, next());
}

}  // namespace gpuden::sys
