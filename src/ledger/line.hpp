#pragma once

#include <functional>
#include <vector>

#include "ledger/predecessor.hpp"
#include "ledger/record.hpp"

namespace gpuden::ledger {

// How an earlier waiting job limits a later one.
struct Precedence {
  std::vector<bool> gpus;  // which of the later job's candidates it could use
  int cpus_to_leave = 0;

  [[nodiscard]] bool matters() const;
};
Precedence precedence(const Record& earlier, const Record& later);

// The jobs ahead of one waiting job. They are listed once, since nobody can join ahead of it later.
class Line {
 public:
  explicit Line(const Record& waiting);

  // What the jobs ahead claim. Only the nearest job with each claim is watched.
  struct Claims {
    std::vector<bool> gpus;
    std::vector<int> rivals;  // for each GPU, at most this many want it
    int cpus_to_leave = 0;
    bool stuck = true;  // each watched job has said that it cannot start
  };
  // `room` tells how many more GPUs a user may take. A job that needs more claims nothing.
  Claims review(const std::function<int(uid_t)>& room);
  // Asks the watched jobs for a sign of life.
  void ask();

  [[nodiscard]] bool saw_reservation() const { return saw_reservation_; }
  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] sys::Deadline answer_due() const;
  void add_descriptors(std::vector<pollfd>& fds) const;

 private:
  struct Entry {
    Predecessor job;
    Precedence claim;
    sys::Time ticket;
    std::optional<uid_t> limited_user;  // if that is another than ours
    int gpus_needed = 0;                // beyond its user's reserved ones
    bool at_limit = false;
    bool watched = false;
  };

  void hear_answers();
  void mark_those_at_their_limit(const std::function<int(uid_t)>& room);

  std::size_t gpu_count_;
  bool saw_reservation_ = false;
  std::vector<Entry> entries_;  // earliest first
};

}  // namespace gpuden::ledger
