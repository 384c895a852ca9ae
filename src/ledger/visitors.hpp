#pragma once

#include <map>
#include <vector>

#include "ledger/control.hpp"
#include "ledger/joining.hpp"
#include "ledger/lease.hpp"

namespace gpuden::ledger {

// What one waiting job sends to another.
enum class Question : char {
  are_you_there = '?',
  look_again = '!',   // as the sender sees it, the job can start
  note_change = '+',  // what the job remembers of the queue is out of date
};

// What it gets back, for any byte.
enum class Answer : char {
  deciding = 'd',  // it may be about to take its GPUs
  waiting = 'w',   // it cannot start yet
};

// Serves those who connect to our names. It holds their connections, whose closing is what wakes them, and
// drops the ones that they close, which would otherwise fill the backlog.
class Visitors {
 public:
  explicit Visitors(std::vector<int> listeners, std::vector<Door> doors = {});
  explicit Visitors(const Lease& lease) : Visitors(lease.listeners(), lease.doors()) {}
  // Readable when there is something to serve.
  [[nodiscard]] int fd() const { return events_.get(); }
  // Returns what was asked. Whoever asks us to look again is told that we are deciding.
  std::string serve(Answer answer = Answer::waiting);
  // Without this, control messages are refused.
  void on_control(ControlHandler handler) { control_handler_ = std::move(handler); }
  // How many have ever come.
  [[nodiscard]] std::size_t visits() const { return visits_; }

 private:
  struct Visitor {
    sys::Fd connection;
    int listener = -1;
  };

  void watch(int fd, unsigned events);
  void admit(int listener);
  // Nothing if the visitor has left, or is sent away.
  [[nodiscard]] std::string hear(const Visitor& visitor, Answer answer) const;
  void dismiss(int fd);

  sys::Fd events_;
  std::vector<int> listeners_;
  std::vector<Door> doors_;
  ControlHandler control_handler_;
  std::map<int, Visitor> visitors_;
  std::size_t visits_ = 0;
  bool has_turned_some_away_ = false;
};

}  // namespace gpuden::ledger
