#include "cli/progress.hpp"

#include "cli/output.hpp"
#include "render/sweep.hpp"
#include "sys/terminal.hpp"

namespace gpuden::cli {
namespace {

// A job in the background must not draw over the prompt.
bool in_foreground() {
  const pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

}  // namespace

ProgressBar::ProgressBar(bool wanted)
    : is_shown_(wanted && is_terminal(STDERR_FILENO) &&
                sys::lookup(sys::current_environment(), "TERM") != "dumb") {}

void ProgressBar::draw(const batch::Tally& tally) const {
  if (!is_shown_ || !in_foreground()) return;
  const std::size_t width = sys::terminal_size(STDERR_FILENO).columns - 1;
  sys::write_all(STDERR_FILENO, "\r" + render::sweep_progress(tally, width) + "\x1b[K");
}

void ProgressBar::clear() const {
  if (is_shown_ && in_foreground()) sys::write_all(STDERR_FILENO, "\r\x1b[K");
}

}  // namespace gpuden::cli
