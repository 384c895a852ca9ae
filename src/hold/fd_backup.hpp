#pragma once

#include <vector>

#include "sys/fd.hpp"

namespace gpuden::hold {

// Copies of the keeper's descriptors, for the front to have if the keeper is killed.
//
// The front must not simply keep its own: while it is stopped, as after Ctrl-Z, they would hold the GPUs of a
// job that has ended. So the copies wait unread in a socket that both processes have open. The keeper takes
// them out again before it lets the lease go, which needs nothing of the front. If it dies first, they are
// still there, and the lease has not lapsed for a moment.
class FdBackup {
 public:
  FdBackup() : ends_(sys::make_socket_pair()) {}

  // If the kernel refuses, the job runs without this safeguard.
  void put(const std::vector<int>& descriptors);
  // In the same order. Nothing, or only the first of them, if they were never all put in.
  std::vector<sys::Fd> take_out() const;

  [[nodiscard]] int fd() const { return ends_.second.get(); }
  // For the process that puts nothing in.
  void close_entrance() { ends_.first.reset(); }

 private:
  std::pair<sys::Fd, sys::Fd> ends_;
};

}  // namespace gpuden::hold
