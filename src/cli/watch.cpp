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

// Draws the screen, and adds what the next frame waits for.
using Frame = std::function<void(sys::Poll&)>;

// The signal that ended the showing, or nothing for the key.
std::optional<int> show(const Frame& frame, sys::SignalReader& signals) {
  const sys::FullScreen screen;
  while (true) {
    bool has_quit = false;
    sys::Poll poll;
    poll.on(signals.fd());
    if (screen.has_keyboard()) poll.on(STDIN_FILENO, [&] { has_quit = reads_quit_key(); });
    frame(poll);
    poll.sleep();
    while (const auto signal = signals.next()) {
      if (signal->number != SIGWINCH) return signal->number;
    }
    poll.dispatch();
    if (has_quit) return std::nullopt;
  }
}

void keep_showing(const Frame& frame) {
  if (!is_terminal(STDOUT_FILENO))
    throw sys::usage_error("--watch needs a terminal", "for a script, repeat `gpuden status --json`");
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
  keep_showing([&](sys::Poll& poll) {
    if (sys::passed(next)) {
      seen = state::with_usage(state::surveyed_again(std::move(seen)));
      view.add_sample(state::read_host_status(seen));
      next = sys::from_now(render::WatchScreen::kPeriod);
    }
    print(view.draw(state::read_host_status(seen), state::what_is_unknown(seen),
                    sys::terminal_size(STDOUT_FILENO)));
    poll.until(next);
  });
}

void watch_lab(const Strings& hosts) {
  // Each question is a login there.
  constexpr sys::Duration kPeriod = 10s;
  state::Lab lab(hosts);
  sys::Time next = sys::Clock::now();
  keep_showing([&](sys::Poll& poll) {
    lab.advance();
    if (sys::passed(next)) {
      lab.ask();
      next = sys::from_now(kPeriod);
    }
    const sys::TerminalSize size = sys::terminal_size(STDOUT_FILENO);
    print(render::fill_screen(render::lab_text(lab.reports(), size.columns), size));
    poll.until(next);
    lab.add_to(poll);
  });
}

}  // namespace gpuden::cli
