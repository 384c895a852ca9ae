#pragma once

#include "ledger/contents.hpp"

namespace gpuden::queue {

// Wakes a waiting job when a running one ends.
class HolderWatch {
 public:
  // Watches nothing.
  HolderWatch() = default;
  // For a leader. It learns of the end at once.
  static HolderWatch closely(std::vector<ledger::Link> links);
  // For a follower. It watches for the exit of the holders' keepers, which comes after the next job has
  // started, so that a thousand who wake do not slow that. Nothing if a keeper cannot be found, and before
  // Linux 5.3.
  static std::optional<HolderWatch> from_afar(const std::vector<ledger::Link>& links);

  // The positions of the holders that have ended.
  [[nodiscard]] std::vector<std::size_t> ended() const;
  [[nodiscard]] bool is_empty() const { return links_.empty(); }
  // Whether some holder's end would not wake us.
  [[nodiscard]] bool needs_clock() const;
  void add_descriptors(std::vector<pollfd>& fds) const;

 private:
  std::vector<ledger::Link> links_;
};

}  // namespace gpuden::queue
