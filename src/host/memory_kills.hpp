#pragma once

#include "host/machine.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

// The kernel's count of the processes that it has killed for lack of memory, in the caller's cgroup or around
// it.
class MemoryKills {
 public:
  explicit MemoryKills(Machine& machine);

  // Nothing where no cgroup counts them.
  [[nodiscard]] std::optional<std::uint64_t> count() const;
  // The tightest of that cgroup and those above it.
  [[nodiscard]] std::optional<Bytes> limit() const;

 private:
  [[nodiscard]] Strings folders() const;

  Machine& machine_;
  std::string root_ = "/sys/fs/cgroup";
  std::string path_;
  bool is_unified_ = true;
};

}  // namespace gpuden::host
