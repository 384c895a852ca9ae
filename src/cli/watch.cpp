#include "cli/watch.hpp"

#include <array>
#include <csignal>

#include "cli/output.hpp"
#include "render/watch.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

bool reads_quit_key() {
  std::array<char, 256> keys{};
  return read(STDIN_FILENO, keys.data(), keys.size()) <= 0 || sys::contains(keys, 'q');
}

// The signal that ended the showing, or nothing for the key.
std::optional<int> show(state::Observation& seen, render::WatchScreen& view, sys::SignalReader& signals) {
  const sys::FullScreen screen;
  for (sys::Time next = sys::Clock::now();;) {
    if (sys::passed(next)) {
      seen = state::with_usage(state::surveyed_again(std::move(seen)));
      view.add_sample(seen.host);
      next = sys::Clock::now() + render::WatchScreen::kPeriod;
    }
    print(view.draw(state::read_host_state(seen), state::what_is_unknown(seen),
                    sys::terminal_size(STDOUT_FILENO)));
    std::array fds{sys::readable(signals.fd()), sys::readable(screen.has_keyboard() ? STDIN_FILENO : -1)};
    sys::wait_for(fds, next);
    while (const auto signal = signals.next()) {
      if (signal->number != SIGWINCH) return signal->number;
    }
    if (fds[1].revents != 0 && reads_quit_key()) return std::nullopt;
  }
}

}  // namespace

void watch(state::Observation seen) {
  if (!is_terminal(STDOUT_FILENO))
    throw sys::Error("--watch needs a terminal", "for a script, repeat `gpuden status --json`",
                     sys::Error::Kind::usage);
  sys::SignalReader signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH});
  render::WatchScreen view;
  // The terminal is restored before the signal stops or ends us.
  while (const auto signal = show(seen, view, signals)) {
    if (*signal != SIGTSTP) sys::die_of(*signal);
    kill(getpid(), *signal);
    sys::take_default_action(*signal);
  }
}

}  // namespace gpuden::cli
