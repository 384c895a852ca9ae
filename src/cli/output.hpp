#pragma once

#include <exception>
#include <string_view>

#include "batch/attempt.hpp"
#include "run/events.hpp"

namespace gpuden::cli {

// To stdout.
void print(std::string_view text);
// To stderr, as "gpuden: LINE", made printable.
void say(std::string_view line);
// The same without the prefix, for lines that are to be copied.
void say_plainly(std::string_view lines);
// It says what a job tells it, unless it is quiet.
run::Listener make_listener(bool quiet);
// For a job whose stderr is a log.
batch::ChildHooks make_child_hooks();
// Says what failed, and returns the exit code for it.
int report_failure(const std::exception& error, bool wraps_program);

bool is_terminal(int fd);
std::size_t output_width();

}  // namespace gpuden::cli
