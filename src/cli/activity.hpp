#pragma once

#include <set>

#include "cli/overview.hpp"

namespace gpuden::cli {

// A process on a GPU, and whose it is.
struct Tenant {
  host::GpuProcess process;
  std::optional<uid_t> uid;
  const ledger::Job* job = nullptr;  // the holder of that GPU which it descends from
};

// What the GPUs' holders, and others, are doing with them.
class Activity {
 public:
  // `recently_busy` has the GPUs that are known not to be idle, whatever their load is just now.
  explicit Activity(const Overview& overview, std::set<host::GpuIndex> recently_busy = {});

  [[nodiscard]] const std::vector<Tenant>& tenants(const host::Gpu& gpu) const {
    return tenants_.at(config::number(gpu.index));
  }
  // Nothing for a GPU without a lease, or whose use is unknown.
  [[nodiscard]] std::optional<bool> is_idle(const host::Gpu& gpu) const;
  [[nodiscard]] std::optional<config::Bytes> memory_of(const ledger::Job& job) const;
  [[nodiscard]] std::optional<bool> exceeds_share(const ledger::Job& job) const;
  // One line for each thing that someone may want to act on.
  [[nodiscard]] std::vector<std::string> remarks() const;

 private:
  const Overview& overview_;
  std::set<host::GpuIndex> recently_busy_;
  std::vector<std::vector<Tenant>> tenants_;
};

}  // namespace gpuden::cli
