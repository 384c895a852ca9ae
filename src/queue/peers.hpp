#pragma once

#include <map>

#include "ledger/visitors.hpp"
#include "queue/look.hpp"
#include "queue/peer.hpp"
#include "queue/sleep.hpp"
#include "sys/poll.hpp"

namespace gpuden::queue {

// The waiting jobs that one job is in touch with.
class Peers {
 public:
  // Marks those that are silent as stopped, and forgets those that have left.
  void mark_stopped(ledger::Contents& contents);
  // From now on it watches these, and no others but the silent ones. It asks each for a sign of life.
  void watch(const ledger::Contents& contents, const std::vector<policy::WaiterId>& watched);
  // Asks these once.
  void sound_out(const ledger::Contents& contents, const std::vector<policy::WaiterId>& others);

  // Tells those that it has not told before.
  void tell_starters(const ledger::Contents& contents, const std::vector<policy::WaiterId>& starters);
  void ask_again();
  void ask_those_who_decide();

  PeerNews listen();

  // Whether it has said that it cannot start.
  [[nodiscard]] bool is_waiting(const std::string& id) const;
  void add_to(sys::Poll& poll) const;

 private:
  struct Entry {
    Peer peer;
    bool is_watched = false;
    bool is_taken_for_stopped = false;  // in the last decision
  };

  Entry& find(const ledger::Waiter& waiter);
  void drop_idle();

  std::map<std::string, Entry> entries_;
  std::map<std::string, sys::Time> told_starters_;
};

// It waits for no answer.
void tell(const ledger::Waiter& waiter, ledger::Question question);
// Each of their keepers then looks at the queue, and decides for itself.
void tell_those_who_must_give_way(const Look& look);

// For a drain, and a new or longer booking. A leader would otherwise start on what it remembers, and no lease
// would stop it.
void tell_all_of_change();

}  // namespace gpuden::queue
