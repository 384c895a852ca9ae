#pragma once

#include <array>
#include <span>

#include "config/settings.hpp"
#include "grant/grant.hpp"
#include "host/machine.hpp"
#include "sys/environment.hpp"

namespace gpuden::grant {

using Gpus = std::vector<host::GpuIndex>;

// Where a scheduler's reader may look.
struct Context {
  host::Machine& machine;
  const host::Host& host;
  const sys::Environment& environment;
  const config::Settings& settings;
  bool in_hook = false;  // the job's own commands have not run yet

  [[nodiscard]] std::optional<std::string> variable(std::string_view name) const {
    return sys::lookup_filled(environment, name);
  }
  [[nodiscard]] std::optional<int> count(std::string_view name) const;
  // The variable in which a scheduler would name this host's GPUs, and its value.
  [[nodiscard]] std::string_view mask_name() const;
  [[nodiscard]] std::optional<std::string> mask() const { return sys::lookup(environment, mask_name()); }
  // Whether each of the vendor's masks that is set says just this.
  [[nodiscard]] bool masks_repeat(std::string_view text) const;
  // Whether the variable names something that exists here.
  [[nodiscard]] bool names_file(std::string_view name) const;
};

// What a scheduler gave a job on this host. With neither `gpus` nor `gpu_count`, it does not count GPUs.
struct Given {
  std::optional<Gpus> gpus;
  std::optional<int> gpu_count;
  std::optional<Gpus> among;  // where the count is to come from, although other jobs may be sent there too
  std::optional<host::GpuIndex> preferred;
  MaskRole mask_role = MaskRole::narrows;
  std::optional<int> cpus;
  std::optional<int> cpus_per_task;
  std::optional<std::string> scratch;
  std::optional<std::string> queue;
  std::optional<Gpus> to_itself;  // those that no other job can be given while this one runs
  bool may_not_count = false;     // it gave none, but would say the same if it did not count GPUs
  bool has_not_asked = false;     // it gave none, where they are to be had for asking
  bool is_on_queues_gpu = false;  // its queue has a GPU here to itself
  bool spans_hosts = false;
  bool lacks_qstat = false;  // and so could not ask
};

// How much on this host shows that a job's variables are not left over from where it was submitted.
enum class Evidence { none, weak, strong };

struct Scheduler {
  std::string_view name;  // as `gpuden site` takes it
  std::string_view title;
  std::array<std::string_view, 2> launchers;  // the names of the processes that start its jobs
  bool runs_inside_others = false;
  std::optional<std::string> (*job_id)(const Context&);
  Evidence (*evidence)(const Context&);
  Given (*read)(const Context&);
};

extern const Scheduler kCondor, kFlux, kGridEngine, kLsf, kPbs, kSlurm, kTorque;
std::span<const Scheduler* const> schedulers();

}  // namespace gpuden::grant
