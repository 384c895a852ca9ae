#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/fence_mode.hpp"
#include "config/selector.hpp"
#include "config/units.hpp"

namespace gpuden::plan {

// What a command may have to do, and some fence would keep it from.
enum class Freedom {
  to_mount,            // sandboxes and containers
  to_gain_privileges,  // setuid programs
  to_code_video,       // NVENC and NVDEC, which on some drivers open every GPU
  to_see_owners,       // whatever sets a file's group
  to_reach_keyring,    // Kerberos tickets
  to_write_in_root,    // new files and folders directly in /
};

// --threads
struct ThreadChoice {
  std::optional<int> count;
  bool off = false;
};

// joblib and torchrun divide the CPUs among their workers, but only where a thread variable is unset.
enum class Threading { undivided, perhaps_divided, divided };

// What the command shows of itself.
struct Workload {
  std::optional<std::string> multiplexer;  // tmux or screen, if the command hands its work to one
  Threading threading = Threading::undivided;
  bool reads_thread_count = false;  // a script has $OMP_NUM_THREADS
  bool meets_others = false;  // it has peers that were started apart, and must agree with them on a port
  std::map<Freedom, std::string> needs;  // each with what shows it, such as a program's name
  bool may_set_jax_fraction = false;
  bool has_torch_with_fraction = false;  // and runs no other PyTorch
};

// What the user asked for.
struct Request {
  std::optional<int> gpu_count;
  std::vector<config::Selector> gpu_ids;
  std::optional<std::string> model;
  std::optional<config::Bytes> min_memory;
  std::optional<config::Bytes> share;
  std::optional<int> cpu_count;
  std::optional<config::Bytes> host_memory;
  config::FenceMode fence = config::FenceMode::automatic;
  bool has_private_tmp = false;
  bool is_confined_by_guard = false;  // which then does what the fence would
  bool guard_opens_all = false;       // unless the site has allowed this
  bool uuids = false;
  bool debuggable = false;
  bool is_long = false;  // too long for the site's short_gpus
  ThreadChoice threads;
  Workload workload;
  std::vector<config::GpuIndex> preferred;  // best first, and in the order that the job is to see
};

}  // namespace gpuden::plan
