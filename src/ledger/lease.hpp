#pragma once

#include <memory>

#include "ledger/record.hpp"
#include "sys/fd.hpp"
#include "sys/signals.hpp"

namespace gpuden::ledger {

std::string gpu_name(std::string_view scope, std::string_view gpu);
std::string cpu_name(std::string_view scope, int cpu);

// The names of a job's GPUs and CPUs, and its record. They last until every copy of the descriptors is
// closed.
class Lease {
 public:
  // All of the record's GPUs and CPUs, or none.
  static std::optional<Lease> take(const Record& record);

  [[nodiscard]] std::vector<int> listeners() const;
  [[nodiscard]] std::vector<int> descriptors() const;
  // Has other descriptors last as long as the lease.
  void attach(std::vector<sys::Fd> descriptors);
  std::vector<sys::Fd> surrender();
  // Until then a stopped process is woken again, because it would hold GPUs that no job uses.
  void job_started() { waker_.reset(); }
  // To call after fork(), which copies this object but not its timer.
  void rearm_in_child();
  void release();

 private:
  // Declared first, so that it outlives the names.
  std::unique_ptr<sys::Waker> waker_ = std::make_unique<sys::Waker>();
  std::vector<sys::Fd> record_;
  std::vector<sys::Fd> resources_;
};

}  // namespace gpuden::ledger
