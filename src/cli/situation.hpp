#pragma once

#include "config/settings.hpp"
#include "grant/detect.hpp"
#include "host/machine.hpp"
#include "ledger/record.hpp"
#include "sys/environment.hpp"

namespace gpuden::cli {

// What a command has observed before it decides anything.
struct Situation {
  host::Machine& machine;
  sys::Environment environment;
  config::Settings settings;
  host::Host host;
  grant::Grant grant;
  bool replayed = false;  // from a snapshot, so this machine must not be asked
  // Known to doctor, and in a replay.
  std::optional<std::string> settings_problem;
  std::optional<std::string> grant_problem;
  std::optional<std::string> fence_refusal;
};

// The whole host, as if the caller were in no job and had no mask.
Situation observe_host(host::Machine& machine);
grant::Context context_of(const Situation& situation);
// What is left of the grant `around` inside a running job's lease.
grant::Grant grant_of_lease(const host::Host& host, const ledger::Record& lease, grant::Grant around);
// Narrows the grant to the outer job's lease, or to what a scheduler or a container was given.
void observe_grant(Situation& situation);
// Narrows the grant to the caller's mask, which can take a question to libcuda.
void observe_mask(Situation& situation);

// Marks the GPUs whose kernels a display limits.
void observe_watchdogs(Situation& situation);

// How the ledger names GPUs, and back. Names that this host does not know are dropped.
std::vector<std::string> ledger_keys(const host::Host& host, const std::vector<host::GpuIndex>& gpus);
std::vector<host::GpuIndex> from_ledger_keys(const host::Host& host, const std::vector<std::string>& keys);

}  // namespace gpuden::cli
