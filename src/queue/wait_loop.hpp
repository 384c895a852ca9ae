#pragma once

#include "queue/holder_watch.hpp"
#include "queue/look.hpp"
#include "queue/peers.hpp"
#include "queue/roles.hpp"

namespace gpuden::queue {

// What a waiting job does between two looks at the ledger: it answers visitors, and watches what its role
// says.
class WaitLoop {
 public:
  explicit WaitLoop(Publication& publication) : publication_(publication) {}

  // To call before and after reading the ledger.
  void forget_requests();
  void mark_stopped(ledger::Contents& contents) { peers_.mark_stopped(contents); }

  // Sets up the watch that follows from this look, and tells the jobs that can start. A job that is
  // `doubtful` checks for itself on all that are in its way.
  void begin(const Look& look, const Role& role, std::vector<ledger::Link> links, bool is_doubtful);
  void tell_starters(const Look& look);

  // Waits until each job in the way has said that it is not about to start. False if the ledger has changed
  // instead, or one of them is stopped.
  bool hear_out(const Look& look);
  [[nodiscard]] bool has_said_that_it_waits(const ledger::Waiter& other) const {
    return peers_.is_waiting(other.job.info.id);
  }

  enum class Wake {
    holder_ended,  // and all else is as it was at the last look, as far as a leader can tell
    job_left,
    nudged,  // by a job that thinks this one can start
    news,
    idle,  // nothing has happened for a while
    alarm,
  };
  Wake sleep(sys::Deadline alarm);
  // Only answers visitors.
  void pause(sys::Duration length);

  [[nodiscard]] std::vector<std::size_t> ended_holders() const { return holders_.ended(); }

 private:
  [[nodiscard]] sys::Duration between_questions() const;
  void watch_peers(const Look& look, const Role& role, bool is_doubtful);
  void watch_as_leader(const Look& look, std::vector<ledger::Link> links);
  void watch_as_follower(const Look& look, const std::vector<ledger::Link>& links);
  // Sleeps once, and says whether that calls for a look.
  std::optional<Wake> wait_once(sys::Deadline until);
  std::optional<Wake> note_holders_end();
  void ask_if_due();

  Publication& publication_;
  Peers peers_;
  HolderWatch holders_;
  bool leads_ = false;
  std::size_t rank_ = 0;
  std::size_t waiters_ = 0;
  bool is_outdated_ = false;  // a job has arrived or changed since the last look
  bool has_found_one_stopped_ = false;
  int idle_looks_ = 0;
  sys::Time last_look_;
  sys::Deadline next_question_;
  sys::Deadline next_look_;
};

}  // namespace gpuden::queue
