#pragma once

#include <map>
#include <vector>

#include "ledger/loan.hpp"

namespace gpuden::ledger {

// What a waiting job answers to any byte sent to it.
enum class Answer : char {
  deciding = 'd',  // it may be about to take its GPUs
  waiting = 'w',   // it cannot start yet
};

// Serves those who connect to our names. It holds their connections, whose closing is what wakes them, and
// drops the ones that they close, which would otherwise fill the backlog.
class Desk {
 public:
  explicit Desk(std::vector<int> listeners, std::vector<Loan> loans = {});
  // Readable when there is something to serve.
  [[nodiscard]] int fd() const { return events_.get(); }
  void serve(Answer answer);
  [[nodiscard]] std::size_t visitors() const { return visitors_.size(); }

 private:
  struct Visitor {
    sys::Fd connection;
    int listener = -1;
  };

  [[nodiscard]] bool reply(const Visitor& visitor, char question, Answer answer) const;
  void watch(int fd, unsigned events);
  void admit(int listener);

  sys::Fd events_;
  std::vector<int> listeners_;
  std::vector<Loan> loans_;
  std::map<int, Visitor> visitors_;
};

}  // namespace gpuden::ledger
