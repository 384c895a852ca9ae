#pragma once

#include "grant/scheduler.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {

// "gpu[01-03,07],login" as single names. Nothing for bad syntax, or more than 65536 names.
std::optional<Strings> expand_hostlist(std::string_view list);

// What slurm.conf says of this node, as far as it can be read.
struct SlurmNode {
  std::optional<bool> counts_gpus;
  std::optional<int> cpus;
  bool goes_whole = false;  // to each job of this partition
};
SlurmNode read_slurm_node(const Context& context);

// The device files of this node's GPUs, or a MIG instance's key, in the order of Slurm's numbers. Empty if
// its configuration cannot be read or does not tell.
Strings slurm_device_files(const Context& context);

}  // namespace gpuden::grant
