#pragma once

#include "grant/scheduler.hpp"
#include "sys/text.hpp"

namespace gpuden::site {

// How a hook starts the job: exactly as the scheduler would have without it.
struct Handover {
  std::string program;
  Strings argv;
};

// `arguments` are those that the scheduler gave its wrapper. It never reads standard input, which may hold
// the job's script.
Handover plan_handover(const grant::Scheduler& scheduler, Strings arguments, const grant::Context& context,
                       bool input_is_pipe_or_terminal);

// These run the hook beside the job and read variables from its output.
inline bool reads_hooks_output(const grant::Scheduler& scheduler) {
  return &scheduler == &grant::kSlurm || &scheduler == &grant::kFlux;
}

}  // namespace gpuden::site
