#pragma once

#include <vector>

#include "launch/channel.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace gpuden::launch {

// The signals that were sent to the job's whole process group, by the terminal for one. The front's copy of
// such a signal must not reach the job a second time.
//
// A process learns of them only by being in the group, under a name that nobody aims at. The keeper is at
// first, but `kill -9 %1` would kill it there, and nobody would be left to hold the lease for a worker in
// another session. So it leaves, and a small child of its own stays behind as a witness.
class GroupSignals {
 public:
  GroupSignals() = default;
  GroupSignals(const GroupSignals&) = delete;
  GroupSignals& operator=(const GroupSignals&) = delete;
  ~GroupSignals();

  // Returns the witness, which a plain wait() does not see. If it cannot be started, the caller stays.
  std::optional<sys::Process> leave_group(const std::string& witness_title);
  [[nodiscard]] bool has_left() const { return witness_pid_ > 0; }

  // For those that the caller has had itself, while in the group.
  void note(sys::Signal signal);
  // Readable when the witness has something to tell.
  [[nodiscard]] int fd() const { return witness_ ? witness_->fd() : -1; }
  // Notes and returns all that it has had until now.
  std::vector<sys::Signal> ask_witness();
  // Whether the group has had it. Each is found once.
  bool take(sys::Signal signal);

 private:
  std::vector<std::pair<sys::Signal, sys::Time>> seen_;  // with the time until which a copy is expected
  std::optional<Channel> witness_;
  pid_t witness_pid_ = 0;
  int questions_ = 0;
};

}  // namespace gpuden::launch
