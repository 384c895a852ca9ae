#pragma once

#include "state/job_list.hpp"

namespace gpuden::render {

std::string jobs_text(const state::JobList& list);
std::string jobs_json(const state::JobList& list);

}  // namespace gpuden::render
