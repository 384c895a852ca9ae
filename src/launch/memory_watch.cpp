#include "launch/memory_watch.hpp"

#include <sys/wait.h>

#include <csignal>

#include "sys/format.hpp"

namespace gpuden::launch {

Outcome MemoryWatch::explain(Outcome outcome) const {
  constexpr int kShellsCodeForKill = 128 + SIGKILL;
  const int status = outcome.wait_status;
  const bool was_killed =
      WIFSIGNALED(status) ? WTERMSIG(status) == SIGKILL : WEXITSTATUS(status) == kShellsCodeForKill;
  const bool was_not_by_us = outcome.end == End::natural || outcome.end == End::leftovers_ended;
  if (!was_killed || !was_not_by_us || !count_at_start_ || kills_.count() <= count_at_start_) return outcome;

  outcome.end = End::out_of_memory;
  outcome.circumstance = "killed for lack of host memory";
  if (const auto limit = kills_.limit())
    outcome.circumstance += format(", under a limit of {}", config::format_size(*limit));
  return outcome;
}

}  // namespace gpuden::launch
