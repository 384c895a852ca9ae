#pragma once

#include <string>

#include "sys/clock.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"

namespace gpuden::launch {

// Ends a job's processes: SIGTERM at `start`, and SIGKILL for those that outlast `grace`.
class Ending {
 public:
  Ending(sys::Time start, sys::Duration grace) : next_(start), grace_(grace), waker_(std::in_place, start) {}

  [[nodiscard]] sys::Time next() const { return next_; }
  // To call at next(), with those that are left. Returns the ones that have now proved beyond our power.
  std::vector<sys::Process> advance(const std::vector<sys::Process>& processes);

  [[nodiscard]] bool has_begun() const { return killing_starts_.has_value(); }
  [[nodiscard]] bool has_asked_any() const { return !asked_.empty(); }
  // Those that were asked to end, without the ones that advance() has returned.
  [[nodiscard]] std::vector<sys::Process> victims() const;

 private:
  sys::Time next_;
  sys::Duration grace_;
  std::optional<sys::Waker> waker_;
  sys::Deadline killing_starts_;
  std::vector<sys::Process> asked_;
  std::vector<sys::Process> survivors_;
};

// "2 leftover processes (sleep 41, sleep 42)"
std::string describe_leftovers(const std::vector<sys::Process>& processes);

}  // namespace gpuden::launch
