#pragma once

#include <map>
#include <vector>

#include "sys/fd.hpp"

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
  explicit Desk(std::vector<int> listeners);
  // Readable when there is something to serve.
  [[nodiscard]] int fd() const { return events_.get(); }
  void serve(Answer answer);

 private:
  void watch(int fd, unsigned events);
  void admit(int listener);

  sys::Fd events_;
  std::vector<int> listeners_;
  std::map<int, sys::Fd> visitors_;
};

}  // namespace gpuden::ledger
