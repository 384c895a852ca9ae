#pragma once

#include "plan/request.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// Looks for signs in the command's words, and in the scripts that they name. It runs nothing.
plan::Workload read_workload(const Strings& command, const sys::Environment& caller);

}  // namespace gpuden::launch
