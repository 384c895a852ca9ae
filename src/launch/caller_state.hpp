#pragma once

#include <sys/resource.h>

#include <csignal>

namespace gpuden::launch {

// What gpuden changes in its own process, and the job must get as the caller left it.
class CallerState {
 public:
  // Also makes the changes: children's exits must be seen, and a lease needs a descriptor for each CPU.
  static CallerState take_over();
  void restore() const;

 private:
  sigset_t blocked_{};
  struct sigaction on_child_ {};
  rlimit open_files_{};
};

}  // namespace gpuden::launch
