#pragma once

#include <optional>
#include <string>
#include <vector>

#include "grant/pool.hpp"
#include "host/host.hpp"
#include "sys/text.hpp"

namespace gpuden::grant {

// The only GPUs that something outside this run allows it.
struct Limit {
  std::vector<host::GpuIndex> gpus;
  std::string source;       // completes "outside ..."
  std::string_view vendor;  // a mask says nothing about other vendors' GPUs

  [[nodiscard]] bool forbids(const host::Gpu& gpu) const {
    return (vendor.empty() || vendor == gpu.vendor) && !sys::contains(gpus, gpu.index);
  }
};

// What the caller's masks are worth.
enum class MaskRole {
  narrows,
  perhaps_stale,  // it narrows, unless it names no GPU of this host
  superseded,     // the grant says the same, or outranks it
};

// What a run may divide: the whole host, or what an enclosing job was given.
struct Grant {
  Pool gpu_pool;
  Pool cpu_pool;
  std::string source;  // "Slurm job 12"; empty outside any job
  std::string key;     // the same for all processes of one scheduler's job
  std::string task;    // the same for those that the scheduler gave the same GPUs
  std::vector<Limit> limits;
  std::optional<int> gpu_count;  // the default, and the most
  std::optional<host::GpuIndex> preferred;
  std::vector<host::GpuIndex> order;  // of the caller's mask
  // Why a job without GPUs may have been meant to have some, and the setting that decides.
  std::optional<std::string> doubt;
  bool spans_hosts = false;
  MaskRole mask_role = MaskRole::narrows;
  bool queue_has_gpus = false;  // by a rule in the settings
  std::optional<int> cpus;      // on this host
  std::optional<int> cpus_per_task;
  std::optional<int> outer_threads;  // the enclosing run's budget
  std::optional<config::Bytes> outer_share;
  std::optional<std::string> scratch;
  Strings notices;

  // Otherwise GPUs must be leased from the host's ledger.
  [[nodiscard]] bool names_its_gpus() const {
    const bool has_whole_host = gpu_pool.is(Pool::Kind::host) || gpu_pool.is(Pool::Kind::pretend);
    return !has_whole_host || gpu_count == 0;
  }
};

}  // namespace gpuden::grant
