#pragma once

#include "sys/fd.hpp"
#include "sys/process.hpp"

namespace gpuden::sys {

// Lets a poll loop learn that a process which is no child has ended.
class ExitWatch {
 public:
  explicit ExitWatch(Process process);

  [[nodiscard]] int fd() const { return handle_.get(); }
  // When to look again, where the kernel gives no descriptor.
  [[nodiscard]] Deadline next() const;
  [[nodiscard]] bool has_ended() const;
  void await() const;

 private:
  Process process_;
  Fd handle_;
};

}  // namespace gpuden::sys
