#pragma once

#include "queue/holder_watch.hpp"
#include "queue/peers.hpp"
#include "queue/publication.hpp"
#include "queue/sleep.hpp"

namespace gpuden::queue {

// The sockets and the clock of a waiting job. sleep.hpp decides what it does with them.
class WaitLoop {
 public:
  explicit WaitLoop(Publication& publication) : publication_(publication) {}

  void mark_stopped(ledger::Contents& contents) { peers_.mark_stopped(contents); }

  // Sets up the watch that follows from this look, and tells the jobs that can start.
  void begin(const Look& look, const Role& role, std::vector<ledger::Link> links, bool is_doubtful);
  void tell_starters(const Look& look) { peers_.tell_starters(look.contents, find_starters(look)); }

  // Waits until each job in the way has said that it is not about to start. False if the ledger has changed
  // instead, or one of them is stopped.
  bool hear_out(const Look& look);
  [[nodiscard]] bool has_said_that_it_waits(const ledger::Waiter& other) const {
    return peers_.is_waiting(other.job.info.id);
  }

  Wake sleep(sys::Deadline alarm);
  // Only answers visitors.
  void pause(sys::Duration length);

  [[nodiscard]] std::vector<std::size_t> ended_holders() const { return holders_.ended(); }

 private:
  // Sleeps once, and says whether that calls for a look.
  std::optional<Wake> wait_once(sys::Deadline until);

  Publication& publication_;
  Peers peers_;
  HolderWatch holders_;
  Circumstances circumstances_;
  Sleep sleep_;
};

}  // namespace gpuden::queue
