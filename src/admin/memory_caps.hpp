#pragma once

#include <set>
#include <string>

namespace gpuden::admin {

// Has the driver refuse a sharer more GPU memory than it has declared, where the driver can. The guard lists
// the sharers, since only the lookout may load NVML.
class MemoryCaps {
 public:
  void apply_new();

 private:
  std::set<std::string, std::less<>> applied_;  // lines of the guard's file
};

}  // namespace gpuden::admin
