#pragma once

#include <vector>

#include "ledger/control.hpp"
#include "sys/clock.hpp"
#include "sys/fd.hpp"

namespace gpuden::hold {

// Throws if a lease may not have that time limit.
using LimitCheck = std::function<void(sys::Duration)>;

// When a lease must end. A control message can put that off.
class TimeLimit {
 public:
  TimeLimit(std::string job_id, sys::Time start, std::optional<sys::Duration> length, LimitCheck check)
      : job_id_(std::move(job_id)), start_(start), length_(length), check_(std::move(check)) {}

  [[nodiscard]] std::optional<sys::Duration> length() const { return length_; }
  [[nodiscard]] sys::Deadline end() const {
    return length_ ? sys::Deadline(start_ + *length_) : std::nullopt;
  }

  // The holder checks each request itself, one after the other, so several at once get no more than one
  // could.
  ledger::Reply extend(sys::Duration more);
  // For a reservation or a booking, to which no other message means anything.
  ledger::Reply obey(const ledger::ControlMessage& message);
  // Publishes it too.
  void lengthen_to(sys::Duration length);

 private:
  std::string job_id_;
  sys::Time start_;
  std::optional<sys::Duration> length_;
  LimitCheck check_;
  std::vector<sys::Fd> published_;  // the last two, since a listing can miss a name and its successor
};

}  // namespace gpuden::hold
