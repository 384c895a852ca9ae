#pragma once

#include "host/recorded_machine.hpp"
#include "state/observation.hpp"
#include "sys/text.hpp"

namespace gpuden::state {

struct Snapshot {
  std::string text;  // versioned JSON, without the names of users and hosts
  Strings left_out;  // why
};

Snapshot take_snapshot();

// Fills `machine` from the file, and returns what was observed then.
Observation replay_snapshot(const std::string& path, host::RecordedMachine& machine);

}  // namespace gpuden::state
