#pragma once

#include <string>

#include "sys/clock.hpp"
#include "sys/signals.hpp"

namespace gpuden::launch {

// Ends every process below this one: SIGTERM at `start`, and SIGKILL for those that outlast `grace`.
class Ending {
 public:
  Ending(sys::Time start, sys::Duration grace) : next_(start), grace_(grace), waker_(start) {}

  // Sends what is due.
  void advance();
  [[nodiscard]] sys::Time next() const { return next_; }
  [[nodiscard]] bool begun() const { return begun_; }
  // The processes that were asked to end, in words. Empty if there were none.
  [[nodiscard]] const std::string& victims() const { return victims_; }

 private:
  sys::Time next_;
  sys::Duration grace_;
  sys::Waker waker_;
  bool begun_ = false;
  std::string victims_;
};

}  // namespace gpuden::launch
