#pragma once

#include <set>

#include "ledger/lease.hpp"
#include "queue/applicant.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {

// One job's attempts to take what it is offered, and what it has learnt from those that failed.
//
// The ledger cannot show that a GPU is used outside gpuden, or that its sharers let nobody join. The job that
// finds out bars the GPU, for itself and for the queue behind it, and it alone checks again.
class Attempts {
 public:
  explicit Attempts(Applicant& applicant) : applicant_(applicant) {}

  // Nothing if the offer is of no use after all.
  std::optional<ledger::RunningJob> choose(const Offer& offer, const sys::Chore& meanwhile);
  std::optional<ledger::Lease> take(const ledger::RunningJob& job, const ledger::WaitingJob& wish,
                                    const sys::Chore& meanwhile);

  [[nodiscard]] Strings barred() const;
  // Lifts the bars that no longer hold. True if there was one.
  bool review_bars(const sys::Chore& meanwhile);
  // What works on a leased GPU is no outside use, and of two jobs that have found the same, one check is
  // enough.
  void drop_needless_bars(const ledger::Contents& contents, const ledger::WaitingJob& own);

  // How many in a row have failed for no reason that lasts.
  [[nodiscard]] int misses() const { return misses_; }
  [[nodiscard]] bool keeps_missing() const;
  void forget_misses() { misses_ = 0; }

 private:
  Applicant& applicant_;
  Strings in_use_;
  std::set<std::string> refused_;
  int misses_ = 0;
};

// Takes the lease, unless that puts its user beyond the limit.
std::variant<ledger::Lease, ledger::Miss> take_within_limit(const ledger::RunningJob& job,
                                                            config::Bytes capacity,
                                                            const std::optional<Limit>& limit,
                                                            const sys::Chore& meanwhile);

}  // namespace gpuden::queue
