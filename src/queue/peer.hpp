#pragma once

#include "ledger/socket.hpp"
#include "sys/clock.hpp"

namespace gpuden::queue {

// Another waiting job, which we ask for signs of life.
//
// One that does not answer in time is silent, and we decide as if it wanted nothing. The question stays open,
// so its answer tells us when it is back, and it has lost nothing but the turns that it missed.
class Peer {
 public:
  enum class State { unknown, deciding, waiting, silent, gone };

  explicit Peer(std::string address) : address_(std::move(address)) {}

  // Until it answers, what it said before does not count.
  void ask();
  // Reads what has arrived, and notices an answer that is overdue.
  void listen();
  // For one that has hung up or could not be reached, and is listed all the same.
  void try_again(std::string address);

  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] int fd() const { return connection_.get(); }
  [[nodiscard]] sys::Deadline answer_due() const { return due_; }

 private:
  bool connect();
  [[nodiscard]] bool deserves_more_time() const;

  std::string address_;
  sys::Fd connection_;
  State state_ = State::unknown;
  int hang_ups_ = 0;  // since it last answered
  sys::Time asked_;
  sys::Deadline due_;
};

}  // namespace gpuden::queue
