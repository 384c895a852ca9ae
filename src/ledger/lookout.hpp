#pragma once

#include <set>

#include "ledger/lease.hpp"
#include "ledger/socket.hpp"

namespace gpuden::ledger {

// The GPUs of the host's scope that each user holds or shares.
using Holdings = std::map<uid_t, std::set<std::string>>;

// Looks at the leases in a waiting job's way, and stays connected to them, so that their end wakes it.
class Lookout {
 public:
  // Starts a round of looks.
  void refresh();

  bool is_free(const std::string& name);
  // If the job could have this GPU: the memory that other sharers have declared on it.
  std::optional<config::Bytes> look_at_gpu(const Record& waiting, const std::string& key, const Terms& terms);
  // It watches the leases of `watched` alone.
  Holdings count_holdings(const Terms& terms, std::optional<uid_t> watched = std::nullopt);
  // Takes a GPU for held, for a while.
  void shun(const std::string& key);

  // For a job far back in the queue: it lets go of the leases, and watches for their keepers' exit instead,
  // which
  // comes after the next job has started. False if a keeper cannot be found.
  bool stand_back();
  [[nodiscard]] bool all_keepers_live() const;

  // Whether something in this round can change without an event.
  [[nodiscard]] bool needs_clock() const { return needs_clock_; }
  void add_descriptors(std::vector<pollfd>& fds) const;

 private:
  void watch(const std::string& name, Contact holder);

  std::map<std::string, sys::Fd> holders_;
  std::map<pid_t, sys::Fd> keepers_;
  std::map<std::string, sys::Time> shunned_;
  sys::Fd unconnected_;
  bool needs_clock_ = false;
};

}  // namespace gpuden::ledger
