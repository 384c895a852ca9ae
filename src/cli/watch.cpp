#include "cli/watch.hpp"

#include <array>
#include <csignal>

#include "cli/output.hpp"
#include "render/lab.hpp"
#include "render/watch.hpp"
#include "state/lab.hpp"
#include "state/status_reading.hpp"
#include "sys/signals.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

bool reads_quit_key() {
  std::array<char, 256> keys{};
  return read(STDIN_FILENO, keys.data(), keys.size()) <= 0 || sys::contains(keys, 'q');
}

// Draws the screen, adds what to wait for, and returns when to draw again at the latest.
using Frame = std::function<sys::Deadline(std::vector<pollfd>& fds)>;

// The signal that ended the showing, or nothing for the key.
std::optional<int> show(const Frame& frame, sys::SignalReader& signals) {
  const sys::FullScreen screen;
  while (true) {
    std::vector fds{sys::readable(signals.fd()), sys::readable(screen.has_keyboard() ? STDIN_FILENO : -1)};
    const sys::Deadline next = frame(fds);
    sys::wait_for(fds, next);
    while (const auto signal = signals.next()) {
      if (signal->number != SIGWINCH) return signal->number;
    }
    if (fds[1].revents != 0 && reads_quit_key()) return std::nullopt;
  }
}

void keep_showing(const Frame& frame) {
  if (!is_terminal(STDOUT_FILENO))
    throw sys::Error("--watch needs a terminal", "for a script, repeat `gpuden status --json`",
                     sys::Error::Kind::usage);
  sys::SignalReader signals({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH});
  // The terminal is restored before the signal stops or ends us.
  while (const auto signal = show(frame, signals)) {
    if (*signal != SIGTSTP) sys::die_of(*signal);
    kill(getpid(), *signal);
    sys::take_default_action(*signal);
  }
}

}  // namespace

void watch(state::Observation seen) {
  render::WatchScreen view;
  sys::Time next = sys::Clock::now();
  keep_showing([&](std::vector<pollfd>& /*fds*/) {
    if (sys::passed(next)) {
      seen = state::with_usage(state::surveyed_again(std::move(seen)));
      view.add_sample(state::read_host_status(seen));
      next = sys::Clock::now() + render::WatchScreen::kPeriod;
    }
    print(view.draw(state::read_host_status(seen), state::what_is_unknown(seen),
                    sys::terminal_size(STDOUT_FILENO)));
    return next;
  });
}

void watch_lab(const std::vector<std::string>& hosts) {
  // Each question is a login there.
  constexpr sys::Duration kPeriod = std::chrono::seconds(10);
  state::Lab lab(hosts);
  sys::Time next = sys::Clock::now();
  keep_showing([&](std::vector<pollfd>& fds) {
    lab.advance();
    if (sys::passed(next)) {
      lab.ask();
      next = sys::Clock::now() + kPeriod;
    }
    const sys::TerminalSize size = sys::terminal_size(STDOUT_FILENO);
    print(render::fill_screen(render::lab_text(lab.reports(), size.columns), size));
    return sys::earliest(next, lab.prepare_wait(fds));
  });
}

}  // namespace gpuden::cli
