#pragma once

#include <memory>

#include "cli/situation.hpp"
#include "host/recorded_machine.hpp"

namespace gpuden::cli {

// One versioned JSON text, without the names of users and hosts.
std::string render_snapshot(const Situation& situation, const host::RecordedMachine& recording);

// Fills `machine` from the file, and returns the situation that was recorded. It has an empty ledger of its
// own.
Situation replay_snapshot(const std::string& path, host::RecordedMachine& machine);

}  // namespace gpuden::cli
