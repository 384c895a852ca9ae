#pragma once

#include <unistd.h>

#include <functional>

#include "config/settings.hpp"
#include "grant/detect.hpp"
#include "host/machine.hpp"
#include "ledger/contents.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::state {

// What a snapshot says in place of this machine's kernel, which must then not be asked.
struct Recording {
  ledger::Contents ledger;  // its users are numbered, and the one who took it is kRecorder
  policy::RecentUse own_use;
  std::optional<std::string> fence_refusal;
  bool has_unusable_grant = false;

  static constexpr uid_t kRecorder = 0;
};

// What a command has seen before it decides anything. It is passed as a constant: each step below makes a new
// one.
struct Observation {
  std::reference_wrapper<host::Machine> machine;
  sys::Environment environment;
  config::Settings settings;
  host::Host host;
  grant::Grant grant;
  std::optional<Recording> recording;

  [[nodiscard]] uid_t user() const { return recording ? Recording::kRecorder : geteuid(); }
  // Otherwise this machine's settings, history and processes say nothing of it.
  [[nodiscard]] bool is_this_host() const {
    return !recording && !grant.gpu_pool.is(grant::Pool::Kind::pretend);
  }
  [[nodiscard]] grant::Context context() const { return {machine, host, environment, settings}; }
};

// The whole host, as if the caller were in no job and had no mask.
Observation observe_host(host::Machine& machine);
Observation observe_host(host::Machine& machine, sys::Environment environment, config::Settings settings);

// The outer job's lease, or what a scheduler or a container was given.
grant::Grant find_grant(const Observation& seen);
// What is left of the grant `around` inside a running job's lease.
grant::Grant grant_of_lease(const host::Host& host, const ledger::RunningJob& lease, grant::Grant around);

[[nodiscard]] Observation within(grant::Grant grant, Observation seen);
// Within find_grant().
[[nodiscard]] Observation within_own_grant(Observation seen);
// Narrowed to the caller's mask, which can take a question to libcuda.
[[nodiscard]] Observation within_mask(Observation seen);
// From scratch, since GPUs and drivers can come and go.
[[nodiscard]] Observation surveyed_again(Observation seen);
// With the memory, load and processes of every GPU.
[[nodiscard]] Observation with_usage(Observation seen);
// With that, and with the GPUs marked whose kernels a display limits.
[[nodiscard]] Observation with_watchdogs(Observation seen);

// How the ledger names GPUs, and back. Names that this host does not know are dropped.
Strings ledger_keys(const host::Host& host, const std::vector<host::GpuIndex>& gpus);
Strings all_ledger_keys(const host::Host& host);
std::vector<host::GpuIndex> from_ledger_keys(const host::Host& host, const Strings& keys);

}  // namespace gpuden::state
