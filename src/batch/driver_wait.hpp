#pragma once

#include "run/spec.hpp"
#include "state/observation.hpp"

namespace gpuden::batch {

// The host, once it has the driver that the job needs. The job was accepted, so a driver that is missing has
// only gone for an upgrade, or has not come yet after a boot. `tell` gets the cause, if it must wait.
state::Observation await_driver(host::Machine& machine, const run::JobSpec& spec,
                                const std::function<void(const std::string&)>& tell);

}  // namespace gpuden::batch
