#include "sys/exit_watch.hpp"

namespace gpuden::sys {

ExitWatch::ExitWatch(Process process) : process_(std::move(process)), handle_(open_process(process_.pid)) {
  // The pid may have passed to another process.
  const auto now = find_process(process_.pid);
  if (!now || !is_same_process(*now, process_)) handle_.reset();
}

void ExitWatch::add_to(Poll& poll) const {
  poll.on(handle_.get());
  if (!handle_) poll.until(from_now(200ms));
}

bool ExitWatch::has_ended() const { return handle_ ? is_readable(handle_.get()) : !still_runs(process_); }

void ExitWatch::await() const {
  while (!has_ended()) {
    Poll poll;
    add_to(poll);
    poll.sleep();
  }
}

}  // namespace gpuden::sys
