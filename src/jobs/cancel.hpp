#pragma once

#include <vector>

#include "launch/cancel.hpp"

// These check every id before anything is ended, and put the jobs in the order in which to end them.
namespace gpuden::jobs {

std::vector<launch::CancelTarget> find_own_jobs(const std::vector<std::string>& ids);
// All of the user's, without ids.
std::vector<launch::CancelTarget> find_own_reservations(const std::vector<std::string>& ids);

}  // namespace gpuden::jobs
