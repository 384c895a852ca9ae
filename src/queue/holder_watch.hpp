#pragma once

#include "queue/sleep.hpp"
#include "sys/poll.hpp"

namespace gpuden::queue {

// Wakes a waiting job when a running one ends.
class HolderWatch {
 public:
  // Watches nothing.
  HolderWatch() = default;
  // For a leader. It learns of the end at once.
  static HolderWatch closely(std::vector<ledger::Link> links);
  // For a follower. It watches for the exit of the holders' keepers, which comes after the next job has
  // started, so that a thousand who wake do not slow that. It watches nothing if a keeper cannot be
  // found, and before Linux 5.3.
  static HolderWatch from_afar(const std::vector<ledger::Link>& links);

  // The positions of the holders that have ended.
  [[nodiscard]] std::vector<std::size_t> ended() const;
  [[nodiscard]] HolderSight sight() const;
  void add_to(sys::Poll& poll, const std::function<void()>& on_end) const;

 private:
  std::vector<ledger::Link> links_;
};

}  // namespace gpuden::queue
