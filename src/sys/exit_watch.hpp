#pragma once

#include "sys/poll.hpp"
#include "sys/process.hpp"

namespace gpuden::sys {

// Lets a poll loop learn that a process which is no child has ended.
class ExitWatch {
 public:
  explicit ExitWatch(Process process);

  void add_to(Poll& poll) const;
  [[nodiscard]] bool has_ended() const;
  void await() const;

 private:
  Process process_;
  Fd handle_;
};

}  // namespace gpuden::sys
