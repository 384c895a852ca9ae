#pragma once

#include <functional>
#include <vector>

#include "sys/fd.hpp"

namespace gpuden::sys {

// What one sleep waits for.
class Poll {
 public:
  // A negative descriptor is never ready.
  void on(int fd, std::function<void()> on_ready = {});
  void until(Deadline deadline) { deadline_ = earliest(deadline_, deadline); }

  void sleep() { wait_for(fds_, deadline_); }
  // For those that were ready when the sleep ended, in the order in which they were added.
  void dispatch() const;

 private:
  std::vector<pollfd> fds_;
  std::vector<std::function<void()>> handlers_;
  Deadline deadline_;
};

}  // namespace gpuden::sys
