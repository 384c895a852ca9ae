#include "launch/caller_state.hpp"

namespace gpuden::launch {

CallerState CallerState::take_over() {
  CallerState state;
  sigprocmask(SIG_SETMASK, nullptr, &state.blocked_);
  const struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &state.on_child_);
  getrlimit(RLIMIT_NOFILE, &state.open_files_);
  const rlimit most{state.open_files_.rlim_max, state.open_files_.rlim_max};
  setrlimit(RLIMIT_NOFILE, &most);
  return state;
}

void CallerState::restore() const {
  setrlimit(RLIMIT_NOFILE, &open_files_);
  sigaction(SIGCHLD, &on_child_, nullptr);
  sigprocmask(SIG_SETMASK, &blocked_, nullptr);
}

}  // namespace gpuden::launch
