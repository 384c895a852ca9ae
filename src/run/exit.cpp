#include "run/exit.hpp"

#include <sys/wait.h>

namespace gpuden::run {

Exit exit_for(const launch::Outcome& outcome) {
  constexpr int kTimeLimit = 124;
  if (outcome.failure) return {.code = exit_code(*outcome.failure, true)};
  using enum launch::End;
  if (outcome.end == timed_out || outcome.end == idle || outcome.end == gave_way) return {.code = kTimeLimit};
  if (outcome.end == crowded_out || outcome.end == visited_job_ended)
    return {.code = exit_code(sys::Error::Kind::failure, true)};
  if (WIFSIGNALED(outcome.wait_status)) return {.signal = WTERMSIG(outcome.wait_status)};
  return {.code = WEXITSTATUS(outcome.wait_status)};
}

int exit_code(sys::Error::Kind kind, bool wraps_program) {
  using enum sys::Error::Kind;
  if (kind == busy) return 75;
  if (!wraps_program) return kind == usage ? 2 : 1;
  if (kind == not_runnable) return 126;
  return kind == not_found ? 127 : 125;
}

int exit_code(const std::exception& error, bool wraps_program) {
  const auto* ours = dynamic_cast<const sys::Error*>(&error);
  return exit_code(ours != nullptr ? ours->kind() : sys::Error::Kind::failure, wraps_program);
}

}  // namespace gpuden::run
