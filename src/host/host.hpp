#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/selector.hpp"
#include "config/units.hpp"
#include "sys/pci_address.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

using config::Bytes;
using config::GpuIndex;

enum class Access { granted, denied, blocked /* by a device cgroup or Landlock */, absent };

struct GpuProcess {
  pid_t pid = 0;
  std::optional<Bytes> memory;
  bool draws = false;  // it uses OpenGL, EGL or Vulkan
};

// What a GPU is doing at one moment.
struct Usage {
  std::optional<Bytes> memory;
  std::optional<int> load_percent;
  // Those that work on it, whether they compute or render. A desktop's and the ignored ones are left out.
  std::optional<std::vector<GpuProcess>> computing;
  bool drawing = false;      // a graphics process has it open
  Bytes ignored_memory = 0;  // of the processes that are left out
  // Memory that no listed process explains is a sign of work beyond this much.
  std::optional<Bytes> memory_at_rest;
};

// Where a GPU sits in the machine.
struct Placement {
  Strings bridges;  // from the PCI root down
  std::optional<int> numa_node;
  std::vector<int> near_cpus;
  std::map<sys::PciAddress, int> nvlinks;  // how many lead to each GPU or switch
  std::uint64_t fabric = 0;                // the same, and not 0, for GPUs that XGMI joins
};

enum class ComputeMode { shared, exclusive, prohibited };

constexpr std::string_view kNvidiaName = "nvidia";

// The card that a MIG instance is part of.
struct MigParent {
  GpuIndex index{};
  std::optional<std::string> uuid;
  Strings access_nodes;  // the instance's own device files, beside the card's
};

// What can be leased: a card, one of its partitions, or a MIG instance.
struct Gpu {
  GpuIndex index{};
  std::string vendor{kNvidiaName};
  sys::PciAddress pci;
  std::optional<std::string> uuid;
  std::optional<std::string> model;
  std::optional<std::string> node;  // its device file
  int runtime_order = 0;            // its vendor's runtime counts by this, and then by index
  bool integrated = false;
  bool partitioned = false;  // it is one of an AMD card's partitions
  std::string part;          // tells apart those with one PCI address
  std::optional<MigParent> parent;
  std::optional<Bytes> memory;
  std::optional<bool> display;
  bool boot_display = false;
  bool watchdog = false;          // known only when a debugger is asked for
  std::optional<int> capability;  // 86 for 8.6
  ComputeMode compute_mode = ComputeMode::shared;
  bool has_started = false;  // as far as is known; one that has not may be cold, or may never start
  bool failed_to_start = false;
  bool lost = false;
  std::optional<bool> fabric_ready;  // only where NVSwitches or the like must be set up first
  bool shares_memory = false;        // with the host or with Windows, whose use then counts as the GPU's
  bool mig_mode = false;
  bool has_mig_instance = false;
  // Whether the caller's runtime would count it. A counted GPU can still be unusable.
  bool reachable = true;
  bool is_locked = false;  // the caller may not open its device files
  std::optional<std::string> unusable_because;
  Usage usage;
  Placement placement;

  [[nodiscard]] std::string name() const { return model.value_or("unknown model"); }
  // Without the vendor's name.
  [[nodiscard]] std::string short_name() const;
  [[nodiscard]] bool drives_display() const {
    return watchdog || display.value_or(usage.drawing || boot_display);
  }
  [[nodiscard]] bool preempts_in_hardware() const { return capability >= 60; }
  [[nodiscard]] bool preempts_in_software() const { return capability >= 35; }
  // For a GPU without a lease: whether someone works on it anyway.
  [[nodiscard]] bool in_use() const;
  [[nodiscard]] bool matches(const config::Selector& selector) const;
  // Unlike its index, this stays the same when another card fails.
  [[nodiscard]] config::Selector lasting_name() const;
  // Also for the old form of a MIG instance's, MIG-GPU-UUID/GI/CI.
  [[nodiscard]] bool has_uuid_prefix(std::string_view prefix) const;
  // For rules, where naming a card names its MIG instances too.
  [[nodiscard]] bool falls_under(const config::Selector& selector) const;
  // Its name in the ledger.
  [[nodiscard]] std::string key() const { return part.empty() ? pci.text() : pci.text() + "+" + part; }
  [[nodiscard]] std::string sysfs_folder() const;
  void make_unreachable(std::string reason);
  // Unreachable, because opening this file would fail.
  void refuse(Access access, const std::string& path);
};

struct Cpus {
  std::vector<int> allowed;  // the caller's affinity
  int online = 1;
  std::optional<int> quota;  // the cgroup's, rounded up
  std::map<int, int> core;   // a CPU's lowest-numbered sibling

  [[nodiscard]] int usable() const;
};

// GPU hardware that no working driver serves.
struct DriverProblem {
  enum class Kind { not_loaded, other_driver };
  Kind kind;
  std::string text;
};

// Why memory, load and use outside gpuden are unknown.
struct UsageProblem {
  enum class Kind { failed, no_answer, version_mismatch };
  Kind kind;
  std::string text;
};

// What the choice of a fence's mechanism depends on.
struct FenceSupport {
  std::optional<std::string> landlock_problem = "this kernel has no Landlock, or one from before Linux 5.19";
  bool is_root = false;
};

struct Host {
  std::string name;
  std::vector<Gpu> gpus;  // in index order: discrete ones by vendor, then integrated ones
  Strings open_nodes;     // those of discrete GPUs that the caller can open
  std::optional<DriverProblem> driver_problem;
  // Why CUDA may count these GPUs differently from their PCI order.
  std::optional<std::string> numbering_doubt;
  std::optional<UsageProblem> usage_problem;
  // A sign of GPUs that gpuden cannot list, in words.
  std::optional<std::string> unlisted_hardware;
  Strings ignored_programs;      // the site's, whose processes make no GPU busy
  bool hides_processes = false;  // in a container, where NVML lists only its own
  bool confined = false;         // a device cgroup or a container keeps some GPUs from the caller
  bool is_guarded = false;       // see Machine::is_guarded
  bool mps = false;
  std::optional<FenceSupport> fence_support;  // see read_fence_support
  Cpus cpus;

  [[nodiscard]] const Gpu& at(GpuIndex index) const { return gpus.at(config::number(index)); }
  [[nodiscard]] Gpu& at(GpuIndex index) { return gpus.at(config::number(index)); }
  [[nodiscard]] const Gpu* find(sys::PciAddress pci) const;
  [[nodiscard]] std::vector<GpuIndex> reachable() const;
  [[nodiscard]] bool has(std::string_view vendor) const;
  [[nodiscard]] bool has_discrete_gpu() const { return !gpus.empty() && !gpus[0].integrated; }
  // The one whose GPUs a scheduler's numbers mean.
  [[nodiscard]] std::string_view main_vendor() const { return gpus.empty() ? kNvidiaName : gpus[0].vendor; }
  // What a vendor's mask counts: its reachable GPUs in its runtime's order, without MIG instances.
  [[nodiscard]] std::vector<GpuIndex> counted(std::string_view vendor) const;
  // With each card that has MIG instances replaced by them.
  [[nodiscard]] std::vector<GpuIndex> leasable(const std::vector<GpuIndex>& indices) const;
  // Among how many GPUs the host's CPUs are divided.
  [[nodiscard]] int shares() const;
  // Nothing if one is unknown.
  [[nodiscard]] std::optional<std::string> list_uuids(const std::vector<GpuIndex>& indices) const;
};

// From a card's UUID and a part such as "gi1.ci0".
std::string old_mig_uuid(const std::string& card, const std::string& part);

// "0,2,3"
std::string list_indices(const std::vector<GpuIndex>& indices);

}  // namespace gpuden::host
