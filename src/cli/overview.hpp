#pragma once

#include <array>
#include <map>

#include "cli/situation.hpp"
#include "ledger/census.hpp"

namespace gpuden::cli {

enum class GpuState { free, leased, shared, unmanaged, excluded, unavailable };
constexpr std::array<std::string_view, 6> kGpuStates{"free",      "leased",   "shared",
                                                     "unmanaged", "excluded", "unavailable"};
inline std::string_view name_of(GpuState state) { return kGpuStates.at(static_cast<std::size_t>(state)); }

// The host and the ledger side by side, for the situation's scope.
class Overview {
 public:
  Overview(const Situation& situation, ledger::Jobs which);

  [[nodiscard]] const host::Host& host() const { return situation_.host; }
  [[nodiscard]] const std::vector<ledger::Job>& jobs() const { return jobs_; }
  // Jobs come before the reservation that they run in.
  [[nodiscard]] std::vector<const ledger::Job*> holders(const host::Gpu& gpu) const;
  [[nodiscard]] GpuState state(const host::Gpu& gpu) const;
  // "free", "alice, 2h10m, python", "outside gpuden: bob, pid 4711".
  [[nodiscard]] std::string describe(const host::Gpu& gpu) const;
  // The job that this one runs inside.
  [[nodiscard]] static std::optional<std::string> outer_job(const ledger::Job& job);

 private:
  const Situation& situation_;
  std::vector<ledger::Job> jobs_;
};

std::string owner_name(const ledger::Job& job);
std::optional<sys::Duration> age(const ledger::Job& job);
// Of a running reservation.
std::optional<sys::Duration> time_left(const ledger::Job& job);

// "GPU 2", "GPUs 0,1", "no GPU".
std::string name_gpus(const std::vector<host::GpuIndex>& gpus);

}  // namespace gpuden::cli
