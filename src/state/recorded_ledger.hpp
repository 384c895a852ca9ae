#pragma once

#include "state/observation.hpp"
#include "sys/json.hpp"

// The ledger's part of a snapshot. Users become numbers, and programs, notes and pids are left out.
namespace gpuden::state {

Json record_ledger(const ledger::Contents& contents, const policy::RecentUse& own_use,
                   const grant::Grant& grant);

struct ReplayedLedger {
  ledger::Contents contents;  // with all times moved, as if it had been recorded just now
  policy::RecentUse own_use;
  grant::Pool gpu_pool;
  grant::Pool cpu_pool;
};

// An empty object gives an empty ledger.
ReplayedLedger replay_ledger(const Json& saved);

}  // namespace gpuden::state
