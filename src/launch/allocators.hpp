#pragma once

#include "plan/request.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {

// Finds out what a sharer's frameworks can be told without failing to start. It may ask the job's Python.
void note_allocators(plan::Workload& workload, const Strings& command, const sys::Environment& caller);

}  // namespace gpuden::launch
