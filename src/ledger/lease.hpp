#pragma once

#include <map>
#include <memory>

#include "ledger/loan.hpp"
#include "ledger/record.hpp"
#include "sys/signals.hpp"

namespace gpuden::ledger {

// What the ledger must know of the host.
struct Terms {
  std::map<std::string, config::Bytes> capacity;  // what may be shared of each GPU
  std::optional<int> gpus_per_user;
  std::vector<std::string> all_gpus;  // given with that limit

  [[nodiscard]] config::Bytes capacity_of(std::string_view key) const;
};

// The names of a job's GPUs and CPUs, and its record. They last until every copy of the descriptors is
// closed.
class Lease {
 public:
  struct Attempt;
  // All of the record's GPUs and CPUs, or none.
  static Attempt take(const Record& record, const Terms& terms, const sys::Chore& meanwhile);

  [[nodiscard]] std::vector<int> listeners() const;
  [[nodiscard]] std::vector<int> descriptors() const;
  [[nodiscard]] const std::vector<Loan>& loans() const { return loans_; }

  // Has other descriptors last as long as the lease.
  void attach(std::vector<sys::Fd> descriptors);
  std::vector<sys::Fd> surrender();

  // Until then a stopped process is woken again, because it would hold GPUs that no job uses.
  void job_started() { waker_.reset(); }
  // To call after fork(), which copies this object but not its timer.
  void rearm_in_child();
  void release();

 private:
  enum class Step { taken, lost, unanswered };

  Step hold(sys::Fd name);
  Step take_gpu(const Record& record, const std::string& key, const Terms& terms,
                const sys::Chore& meanwhile);
  Step take_share(const Record& record, const std::string& key, const Terms& terms,
                  const sys::Chore& meanwhile);

  // Declared first, so that it outlives the names.
  std::unique_ptr<sys::Waker> waker_ = std::make_unique<sys::Waker>();
  std::vector<sys::Fd> record_;
  std::vector<sys::Fd> resources_;
  std::vector<Loan> loans_;
};

struct Lease::Attempt {
  std::optional<Lease> lease;
  std::optional<std::string> unanswered;  // a key whose holders would not let the job join them
};

}  // namespace gpuden::ledger
