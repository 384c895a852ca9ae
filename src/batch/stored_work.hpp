#pragma once

#include "batch/runner.hpp"
#include "batch/selection.hpp"

namespace gpuden::batch {

// What one run of a stored job has to do. `before` is the job as its last run has left it. The recorder gets
// a sweep's logs, and the new states of its commands.
Work gather_work(const state::SubmittedJob& job, const std::optional<state::SubmittedJob>& before,
                 const Selection& selection, Recorder& recorder);

Progress progress_after_reboot(const store::Status& status);

}  // namespace gpuden::batch
