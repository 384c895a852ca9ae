#pragma once

#include "queue/policy_input.hpp"
#include "state/host_status.hpp"
#include "state/observation.hpp"
#include "sys/text.hpp"

namespace gpuden::state {

queue::SiteRules site_rules(const Observation& seen);
// The live ledger, or the snapshot's.
ledger::Contents read_contents(const Observation& seen);

// GPUs are seen from the observation's pool.
HostStatus make_host_status(const Observation& seen, const ledger::Contents& contents);
inline HostStatus read_host_status(const Observation& seen) {
  return make_host_status(seen, read_contents(seen));
}

// What a view of this host cannot show, in words.
Strings what_is_unknown(const Observation& seen);

// With what the driver adds to the ledger.
policy::State describe_queue(const Observation& seen, const ledger::Contents& contents,
                             const HostStatus& status);

}  // namespace gpuden::state
