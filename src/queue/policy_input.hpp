#pragma once

#include "ledger/contents.hpp"
#include "policy/calendar.hpp"
#include "policy/decide.hpp"
#include "sys/text.hpp"

namespace gpuden::queue {

struct OfferedGpu {
  std::string key;
  std::optional<std::string> reserved_key;  // if it is in a reservation of this user's
  config::Bytes declared = 0;               // by the sharers that the job would join
};

// What a job may choose from.
struct Offer {
  std::vector<OfferedGpu> gpus;
  std::vector<int> cpus;
  sys::Deadline promise;  // by which the job must end, if it backfills
  sys::Deadline borrowed_with;
};

// What the settings add to the ledger.
struct SiteRules {
  std::optional<int> gpus_per_user;
  std::map<uid_t, int> gpus_of_user;
  Strings drained;
  std::map<std::string, sys::Time> next_drains;
  sys::Duration protected_time = config::kUsualProtectedTime;
};

// The ledger's contents in the policy's terms. A waiter has the same position in both.
class PolicyInput {
 public:
  PolicyInput(const ledger::Contents& contents, const SiteRules& rules);

  // For one who has asked the driver, and so knows more than the ledger says.
  void note_outside_use(const ledger::LeaseId& gpu);
  void note_memory_use(const std::string& sharer, config::Bytes used);

  [[nodiscard]] const policy::State& state() const { return state_; }
  [[nodiscard]] Offer offer_of(const policy::Start& start, sys::Time ticket) const;
  // A GPU that the ledger does not mention is added.
  policy::GpuId find_gpu(const grant::Pool& pool, const std::string& key);
  // The job must have a time limit.
  policy::Term term_of(const ledger::RunningJob& job);

 private:
  policy::CpuId find_cpu(const grant::Pool& pool, int number);
  void add_reservation(const ledger::Holder& holder);
  void add_booking(const ledger::Holder& booking);
  void add_tenant(const ledger::Holder& holder);
  void add_waiter(const ledger::Waiter& waiter);

  policy::State state_;
  std::map<grant::Pool, int> pools_;
  std::map<ledger::LeaseId, policy::GpuId> gpu_ids_;
  std::map<std::pair<grant::Pool, int>, policy::CpuId> cpu_ids_;
  // The way back, by position.
  std::vector<OfferedGpu> gpus_;
  std::vector<int> cpus_;
};

// Every waiting or resumable job of a user publishes that user's use. The newest figure counts.
std::map<uid_t, policy::RecentUse> newest_use(const ledger::Contents& contents);

}  // namespace gpuden::queue
