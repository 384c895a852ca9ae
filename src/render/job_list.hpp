#pragma once

#include "state/job_list.hpp"

namespace gpuden::render {

std::string jobs_text(const state::JobList& list);
// Grouped by cause, the commonest first.
std::string failures_text(const state::JobList& list);
// With the error, for a `wait` that has given up.
std::string jobs_json(const state::JobList& list, const std::exception* error = nullptr);

// What each has used, for those that have ended.
std::string usage_text(const state::JobList& list);

}  // namespace gpuden::render
