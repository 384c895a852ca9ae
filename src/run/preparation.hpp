#pragma once

#include "run/spec.hpp"
#include "state/observation.hpp"
#include "workspace/port.hpp"
#include "workspace/workspace.hpp"

namespace gpuden::run {

// A job's description, checked and completed, and the host as far as that job may use it.
struct PreparedJob {
  state::Observation seen;
  JobSpec spec;
  std::optional<workspace::OpenclSetup> opencl;
};

// From the whole host. It does not look at the command.
PreparedJob prepare_request(state::Observation host, JobSpec spec);
// Whether the job needs a GPU, and the host has cards but no driver for them just now.
bool lacks_driver(const state::Observation& host, const plan::Request& request);
PreparedJob prepare_job(state::Observation host, JobSpec spec);

bool is_one_of_several_ranks(const sys::Environment& environment);
workspace::Peers find_peers(const PreparedJob& job);
// It changes nothing. Throws if the job's folders cannot be had.
workspace::Workspace plan_workspace(const PreparedJob& job, const std::string& id, bool has_gpus);

}  // namespace gpuden::run
