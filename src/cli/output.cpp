#include "cli/output.hpp"

#include <csignal>

#include "render/events.hpp"
#include "run/exit.hpp"
#include "sys/format.hpp"
#include "sys/terminal.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

// A reader of stderr that has gone away must not cost the user their job.
void write_to_stderr(std::string_view text) {
  const auto previous = std::signal(SIGPIPE, SIG_IGN);
  sys::write_all(STDERR_FILENO, text);
  std::signal(SIGPIPE, SIG_IGN);  // discards the signal if it is blocked and pending
  std::signal(SIGPIPE, previous);
}

void say_event(const run::Event& event) {
  // A job that waited for a terminal on hold would miss its turn.
  const bool is_about_queue =
      std::holds_alternative<run::Moved>(event) || std::holds_alternative<run::Queued>(event);
  if (is_about_queue && !sys::is_writable(STDERR_FILENO)) return;
  if (std::holds_alternative<run::Moved>(event) && !is_terminal(STDERR_FILENO)) return;
  for (const auto& line : render::describe(event)) say(line);
}

}  // namespace

void print(std::string_view text) {
  if (!sys::write_all(STDOUT_FILENO, text)) sys::throw_errno("write to standard output");
}

void say(std::string_view line) { write_to_stderr(format("gpuden: {}\n", sys::printable(line))); }

void say_plainly(std::string_view lines) {
  for (const auto line : sys::lines_in(lines)) write_to_stderr(sys::printable(line) + "\n");
}

run::Listener make_listener(bool quiet) { return quiet ? run::Listener{} : run::Listener{say_event}; }

batch::ChildHooks make_child_hooks() {
  return {make_listener(false), [](const std::exception& error) { report_failure(error, true); }};
}

int report_failure(const std::exception& error, bool wraps_program) {
  write_to_stderr(render::describe_failure(error));
  return run::exit_code(error, wraps_program);
}

bool is_terminal(int fd) { return isatty(fd) == 1; }

std::size_t output_width() { return sys::terminal_size(STDOUT_FILENO).columns; }

}  // namespace gpuden::cli
