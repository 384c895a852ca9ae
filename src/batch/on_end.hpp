#pragma once

#include "launch/caller_state.hpp"
#include "store/job_folder.hpp"

namespace gpuden::batch {

// Starts the user's --on-end command, with the result in its environment. Negative if there is no process for
// it.
pid_t start_on_end(const std::string& command, const store::Description& job, const store::JobFolder& folder,
                   const store::Status& result, const launch::CallerState& caller);

}  // namespace gpuden::batch
