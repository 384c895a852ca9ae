#pragma once

#include "host/memory_kills.hpp"
#include "launch/channel.hpp"

namespace gpuden::launch {

// Tells a kill for lack of memory from any other SIGKILL. Make it before the job starts.
//
// The kernel only counts such kills for each cgroup, and the job shares its cgroup with its caller. So a job
// is said to have had one only if the count has risen while it ran, and it has itself died of SIGKILL.
class MemoryWatch {
 public:
  [[nodiscard]] Outcome explain(Outcome outcome) const;

 private:
  host::LiveMachine machine_;
  host::MemoryKills kills_{machine_};
  std::optional<std::uint64_t> count_at_start_ = kills_.count();
};

}  // namespace gpuden::launch
