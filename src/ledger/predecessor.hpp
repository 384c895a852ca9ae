#pragma once

#include "ledger/socket.hpp"
#include "sys/clock.hpp"

namespace gpuden::ledger {

// A job that joined the queue earlier and wants something that we want too.
class Predecessor {
 public:
  // One that takes longer than this to answer is stopped or frozen, and is passed until it answers.
  static constexpr sys::Duration kPatience = std::chrono::milliseconds(300);

  explicit Predecessor(std::string name) : name_(std::move(name)) {}

  // Connects if need be. False if it has left the queue.
  bool reach();
  void ask();
  // Reads what has arrived, and notices an answer that is overdue.
  void listen();
  // Disconnects, unless an answer is awaited.
  void let_go();

  [[nodiscard]] int fd() const { return connection_.get(); }
  [[nodiscard]] bool gone() const { return gone_; }
  [[nodiscard]] bool silent() const { return silent_; }
  [[nodiscard]] bool cannot_start() const { return cannot_start_; }
  [[nodiscard]] sys::Deadline answer_due() const { return silent_ ? std::nullopt : due_; }

 private:
  [[nodiscard]] bool waits_for_a_cpu() const;

  std::string name_;
  sys::Time asked_;
  sys::Fd connection_;
  sys::Deadline due_;
  bool gone_ = false;
  bool silent_ = false;
  bool cannot_start_ = false;
};

}  // namespace gpuden::ledger
