#pragma once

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
  Claims review();
  // Asks the watched jobs for a sign of life.
  void ask();

  [[nodiscard]] std::size_t size() const { return entries_.size(); }
  [[nodiscard]] sys::Deadline answer_due() const;
  void add_descriptors(std::vector<pollfd>& fds) const;

 private:
  struct Entry {
    Predecessor job;
    Precedence claim;
    sys::Time ticket;
    bool watched = false;
  };

  void hear_answers();

  std::size_t gpu_count_;
  std::vector<Entry> entries_;  // earliest first
};

}  // namespace gpuden::ledger
