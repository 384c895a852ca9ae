#include "cli/progress.hpp"

#include <unistd.h>

#include "cli/chart.hpp"
#include "cli/table.hpp"
#include "config/units.hpp"
#include "sys/environment.hpp"
#include "sys/fd.hpp"
#include "sys/format.hpp"
#include "sys/terminal.hpp"

namespace gpuden::cli {
namespace {

// A job in the background must not draw over the prompt.
bool in_foreground() {
  const pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

// By the pace so far, which includes the time that other users' jobs took.
std::string estimate(const Tally& tally) {
  const auto done = static_cast<std::int64_t>(tally.succeeded + tally.failed);
  if (done == 0 || !tally.first_start) return "";
  const sys::Duration left =
      (sys::Clock::now() - *tally.first_start) / done * (static_cast<std::int64_t>(tally.total) - done);
  return ", about " + config::format_duration(std::chrono::ceil<std::chrono::seconds>(left)) + " left";
}

}  // namespace

ProgressBar::ProgressBar(bool wanted)
    : shown_(wanted && is_terminal(STDERR_FILENO) &&
             sys::lookup(sys::current_environment(), "TERM") != "dumb") {}

void ProgressBar::draw(const Tally& tally) const {
  if (!shown_ || !in_foreground()) return;
  const std::size_t width = sys::terminal_size(STDERR_FILENO).columns - 1;
  const std::size_t done = tally.succeeded + tally.failed;
  const std::string line =
      format("{} {}/{}, {}{}{}",
             draw_bar(static_cast<double>(done) / static_cast<double>(tally.total),
                      std::min<std::size_t>(width / 4, 50)),
             done, tally.total, tally.running > 0 ? format("{} running", tally.running) : "waiting its turn",
             tally.failed > 0 ? format(", {} failed", tally.failed) : "", estimate(tally));
  sys::write_all(STDERR_FILENO, "\r" + fit(line, width) + "\x1b[K");
}

void ProgressBar::clear() const {
  if (shown_ && in_foreground()) sys::write_all(STDERR_FILENO, "\r\x1b[K");
}

}  // namespace gpuden::cli
