#include "ledger/predecessor.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "ledger/desk.hpp"
#include "sys/process.hpp"

namespace gpuden::ledger {

bool Predecessor::reach() {
  if (connection_ || gone_) return !gone_;
  Contact found = contact(name_);
  connection_ = std::move(found.connection);
  gone_ = !found.held;
  silent_ = !connection_;  // a full backlog means that nobody is accepting
  return !gone_;
}

void Predecessor::ask() {
  if (due_ || !reach() || !connection_) return;
  send(connection_.get(), "?", 1, MSG_NOSIGNAL);
  asked_ = sys::Clock::now();
  due_ = asked_ + kPatience;
}

// To pass it would be unfair, and the questions that follow would add to the load that has made it slow.
bool Predecessor::waits_for_a_cpu() const {
  const auto process = sys::find_process(owner_of(connection_.get()).pid.value_or(0));
  return process && process->runnable && !sys::passed(asked_ + std::chrono::seconds(30));
}

void Predecessor::listen() {
  if (!connection_) return;
  std::array<char, 64> answers{};
  const auto size = recv(connection_.get(), answers.data(), answers.size(), 0);
  if (size < 0 && errno == EAGAIN) {
    if (!silent_ && sys::passed(due_) && waits_for_a_cpu()) due_ = sys::Clock::now() + kPatience;
    silent_ = sys::passed(due_);
  } else if (size > 0 && due_) {
    cannot_start_ = answers.at(size - 1) != static_cast<char>(Answer::deciding);
    silent_ = false;
    due_.reset();
  } else {
    // It has hung up, or speaks unasked and so is no gpuden.
    gone_ = true;
    connection_.reset();
  }
}

void Predecessor::let_go() {
  if (!due_) connection_.reset();
}

}  // namespace gpuden::ledger
