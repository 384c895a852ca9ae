#pragma once

#include "policy/state.hpp"

namespace gpuden::policy {

// A waiting job's hold on something that the jobs behind it would like to take.
struct Claim {
  WaiterId by = 0;
  sys::Time until;     // when that job could start
  bool lends = false;  // to jobs that give way
};

struct CpuClaim {
  Claim claim;
  int count = 0;  // how many the jobs behind must leave
  // A job that also waits for GPUs may be waiting for an outer job, which waits for its inner runs. If these
  // had to leave it CPUs, all three would wait in a circle.
  bool binds_other_pools = false;
};

// What the jobs that have been decided so far keep from the rest. For a GPU, only the first claim counts.
class Claims {
 public:
  explicit Claims(const State& state)
      : state_(state), open_(state.gpus.size()), reserved_(state.gpus.size()) {}

  [[nodiscard]] std::optional<Claim> on_gpu(GpuId gpu, const Waiter& waiter) const;
  [[nodiscard]] std::vector<CpuClaim> on_cpus(const Waiter& waiter) const;
  // The user's earlier job that the limit keeps waiting.
  [[nodiscard]] std::optional<WaiterId> first_at_limit(const Waiter& waiter) const;

  [[nodiscard]] bool would_be_first_on(GpuId gpu, const Waiter& waiter) const;
  void keep_gpu(GpuId gpu, Claim claim);
  void keep_cpus(CpuClaim claim);
  // Such a job holds up no other user, but its own user's later jobs must not use up what room comes free.
  void note_at_limit(WaiterId id);

 private:
  const State& state_;
  std::vector<std::optional<Claim>> open_;
  // A reservation's owner has a queue of their own for its GPUs.
  std::vector<std::optional<Claim>> reserved_;
  std::vector<CpuClaim> cpus_;
  std::map<User, WaiterId> at_limit_;
};

}  // namespace gpuden::policy
