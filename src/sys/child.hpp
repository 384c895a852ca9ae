#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace gpuden::sys {

// Work that must go on while this process waits for something else.
struct Chore {
  int fd = -1;
  std::function<void()> on_ready;
};

// Runs `work` in a child that has none of our descriptors, and returns its text. Nothing if it crashes,
// throws or overruns `limit`. Vendor libraries run here, where they cannot hang gpuden or leak a GPU
// descriptor.
std::optional<std::string> ask_child(const std::function<std::string()>& work, Duration limit,
                                     const Chore& meanwhile = {});

// The same in steps. The child lives, with all that `work` has opened, for as long as this object.
class AskedChild {
 public:
  explicit AskedChild(const std::function<std::string()>& work);
  AskedChild(const AskedChild&) = delete;
  AskedChild& operator=(const AskedChild&) = delete;
  ~AskedChild();

  // False if it is still at work at the deadline.
  bool await(Time deadline, const Chore& meanwhile = {});
  [[nodiscard]] std::optional<std::string> answer() const;
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  Fd output_;
  pid_t pid_ = 0;
  std::string text_;
};

// Like fork(), but the child's end sends no signal, so only a wait with __WALL sees it.
pid_t fork_unseen();

// Kills and reaps. One that hangs in the driver cannot die, and is left behind.
void dispose_of(pid_t child);

// Returns its wait status. If it is stopped, it is made to go on.
int await_exit(pid_t child);

}  // namespace gpuden::sys
