#pragma once

#include "cli/command.hpp"
#include "run/spec.hpp"

namespace gpuden::cli {

struct RunOptions {
  run::JobSpec spec;
  std::optional<std::string> snapshot;
  std::optional<std::string> entered;  // as it was typed after --in
  bool quiet = false;
  bool dry_run = false;
  bool json = false;
};

std::string parse_path(const std::string& text);
std::string parse_note(const std::string& text);

Option threads_option(plan::ThreadChoice& choice);
Option in_option(RunOptions& options, const char* help);
// With what --in stands for. Throws if that cannot be entered.
run::JobSpec resolve_spec(const RunOptions& options);
// The others of `run`'s, from which the commands that are built on it choose.
std::vector<Option> declare_run_options(RunOptions& options);

}  // namespace gpuden::cli
