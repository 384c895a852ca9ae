#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sys/text.hpp"

namespace gpuden::cli {

struct Option {
  char letter;  // 0 for none
  const char* name;
  std::string_view value_name;  // empty for a flag, and in brackets if it may be omitted
  std::string_view help;
  std::function<void(const std::string&)> apply;

  [[nodiscard]] bool may_omit_value() const { return value_name.starts_with('['); }
};

inline Option flag(char letter, const char* name, std::string_view help, bool& target) {
  return {letter, name, "", help, [&target](const std::string&) { target = true; }};
}

inline Option host_option(std::optional<std::string>& target) {
  return {0, "host", "FILE", "Look at a `gpuden snapshot` instead of this machine",
          [&target](const std::string& path) { target = path; }};
}

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string operands;  // as the help shows them; empty if it takes none
  std::string_view details;
  std::vector<Option> options;
  // It ends in another program's command line, and has that program's exit codes.
  bool wraps_program = false;
  std::function<int(Strings operands)> run;
  // Prints what a program that reads stdout is to learn of a failure, in place of the usual JSON.
  std::function<void(const std::exception&)> on_failure;
};

// In the order of the help. A command is described only when it is looked at, so `run` comes first.
std::span<Command (*const)()> command_table();

Command run_command();
Command submit_command();
Command jobs_command();
Command logs_command();
Command wait_command();
Command rerun_command();
Command clean_command();
Command extend_command();
Command promote_command();
Command hold_command();
Command drain_command();
Command status_command();
Command each_command();
Command reserve_command();
Command release_command();
Command cancel_command();
Command report_command();
Command metrics_command();
Command env_command();
Command doctor_command();
Command explain_command();
Command snapshot_command();
Command site_command();
Command demo_command();
Command kernel_command();
Command guard_command();
// These are in no list, since no person calls them.
Command runner_command();
Command restore_command();
Command lookout_command();
Command ids_command();

// It never fails, since the command that is to follow may need no home.
void restore_if_due();

}  // namespace gpuden::cli
