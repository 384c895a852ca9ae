#include "config/script_checks.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

using Parts = std::span<const SimpleCommand>;
using sys::is_one_of;

// What stands in single quotes is for another program to read.
bool expands(const SimpleCommand& part, std::string_view parameter) {
  return std::ranges::any_of(part.words, [&](std::string_view word) {
    return !word.starts_with('\'') && sys::has_part(word, parameter);
  });
}

std::string plain_path(std::string_view word) {
  std::string path(word);
  std::erase_if(path, [](char letter) { return letter == '"' || letter == '>'; });
  if (path.starts_with("./")) path.erase(0, 2);
  if (path.ends_with('/')) path.pop_back();
  return path;
}

// Why it is no set-up. What it does only under a condition is taken on trust, as in a venv's `activate`.
std::optional<std::string> find_flaw_in_sourced(const std::string& text) {
  EffectReader reader;
  std::optional<std::string> flaw;
  try {
    for_each_statement(text, [&](const Statement& statement) {
      for (const SimpleCommand& part : statement.parts) {
        const bool calls_own_function = part.program() == "deactivate";
        if (part.is_nested || calls_own_function || is_test(part) || flaw) continue;
        const Effects effects = reader.of(part);
        if (effects.runs > Runs::folder) flaw = format("`{}`", part.program());
        if (effects.unsteady) flaw = effects.unsteady;
      }
      reader.learn_functions(statement);
    });
  } catch (const sys::Error&) {
    // What can be read of it has been.
  }
  return flaw;
}

}  // namespace

void check_no_directives(std::string_view text) {
  for (const std::string_view directive : {"#SBATCH", "#PBS", "#BSUB"}) {
    const std::size_t at = text.starts_with(directive) ? 0 : text.find(format("\n{} ", directive));
    if (at == std::string_view::npos) continue;
    reject_line(std::ranges::count(text.substr(0, at + 1), '\n') + 1,
                format("{} lines are for a scheduler, and `each` would ignore them", directive),
                "run it as one job, with options for what they ask: gpuden submit -g N bash FILE");
  }
}

void check_line(std::size_t line, Parts parts) {
  for (const SimpleCommand& part : parts) {
    const std::string_view program = part.program();
    if (program.starts_with('-') && part.words[part.start()] == program)
      reject_line(line, format("it starts with the option '{}'", program),
                  "the line above must end in a backslash, with nothing after it");
    if (is_one_of(program, "screen tmux setsid"))
      reject_line(line, format("{} would take the work away from its GPUs", program),
                  "list the command itself, and use `gpuden each --detach`");
    if (program == "unset" && part.mentions("_VISIBLE_DEVICES"))
      reject_line(line, "it unsets the mask that gpuden sets", "remove that");
  }

  const SimpleCommand& first = parts.front();
  const bool redirects_shell = first.program() == "exec" && !first.arguments().empty() &&
                               first.arguments()[0].find_first_of("<>") != std::string_view::npos;
  const bool asks_terminal = first.program() == "read" && !first.is_nested && !first.mentions("<");
  const bool is_lone_trap = parts.size() == 1 && first.program() == "trap" && !is_killing_trap(first);
  if ((redirects_shell && parts.size() == 1) || asks_terminal || is_lone_trap)
    reject_line(
        line, format("`{}` cannot reach the other lines, which run in shells of their own", first.program()),
        format("remove it, {}", kRunItWhole));
  const bool needs_earlier_result = expands(first, "$?") || expands(first, "PIPESTATUS");
  if (needs_earlier_result && first.program() != "trap" && !first.in_function)
    reject_line(line, "it refers to another line's result",
                format("join the two on one line, {}", kRunItWhole));
}

void check_script_line(std::size_t line, Parts parts) {
  for (const SimpleCommand& part : parts) {
    if (part.ended_by == "&") break;
    const bool ends_jobs = part.program() == "kill" && (part.mentions("%") || part.mentions("jobs"));
    if ((expands(part, "$!") || ends_jobs) && part.program() != "trap")
      reject_line(line, "it refers to another line's process",
                  format("join the two on one line, {}", kRunItWhole));
  }
  for (const SimpleCommand& part : parts) {
    if (part.is_nested || is_test(part)) continue;
    for (const std::string_view argument : {"$1", "${1}", "$2", "${2}"}) {
      if (expands(part, argument))
        reject_line(line, format("{} is empty, since a sweep has no arguments", argument),
                    format("write the value there, {} ARGUMENTS", kRunItWhole));
    }
  }
}

void check_sourced_files(std::size_t line, Parts parts) {
  for (const SimpleCommand& part : parts) {
    if (!is_one_of(part.program(), "source .") || part.arguments().empty()) continue;
    const auto path = literal_path(part.arguments()[0]);
    // Installed software's and login files are made to be read again and again.
    const bool is_for_every_shell = path && (path->ends_with("rc") || sys::has_part(*path, "profile") ||
                                             path->starts_with("/opt/") || path->starts_with("/usr/"));
    if (!path || is_for_every_shell) continue;
    if (const auto flaw = find_flaw_in_sourced(sys::read_small_file(*path)))
      reject_line(line, format("{} has {}, and would be read again before each command", *path, *flaw),
                  format("source it before `gpuden each`, {}", kRunItWhole));
  }
}

bool needs_variable(Parts parts, const std::string& name, bool is_exported, const EffectReader& reader) {
  for (const SimpleCommand& part : parts) {
    const Effects effects = reader.of(part);
    const bool counts_with_it = part.program() == "for" && effects.assigned.contains(name);
    const auto reads_it = [&](std::string_view word) { return reads_variable(word, name); };
    if (!counts_with_it && std::ranges::any_of(part.words, reads_it)) return true;
    if (effects.assigned.contains(name)) return false;
    if (is_exported && effects.runs == Runs::work) return true;
  }
  return false;
}

void SharedThings::note_setup(Parts parts) {
  for (const SimpleCommand& part : parts) {
    if (part.mentions("TMPDIR=")) has_set_temp_folder_ = true;
    if (part.arguments().empty()) continue;
    if (is_one_of(part.program(), "cd pushd")) folders_.insert(plain_path(part.arguments()[0]));
    if (is_one_of(part.program(), "source .")) sourced_.insert(plain_path(part.arguments()[0]));
  }
  for (const char* always_there : {"", ".", ".."}) folders_.erase(always_there);
}

void SharedThings::check_command(std::size_t line, Parts parts, Runs runs, bool is_last) {
  const bool uses_pid =
      std::ranges::any_of(parts, [](const SimpleCommand& part) { return expands(part, "$$"); });
  if (uses_pid && std::exchange(has_used_pid_, true))
    reject_line(line, "$$ is another number on each line", format("use a name instead, {}", kRunItWhole));
  if (runs != Runs::chore && runs != Runs::folder) return;

  for (const SimpleCommand& part : parts) {
    const bool removes = is_one_of(part.program(), "rm rmdir mv");
    for (const std::string_view word : part.arguments()) {
      if (reads_variable(word, "TMPDIR") && !has_set_temp_folder_)
        reject_line(line, "each line has a $TMPDIR of its own",
                    format("use another folder, {}", kRunItWhole));
      const std::string path = plain_path(word);
      const auto is_in_it = [&](const std::string& folder) { return (folder + "/").starts_with(path + "/"); };
      const bool may_spoil_setup =
          sourced_.contains(path) || (removes && std::ranges::any_of(folders_, is_in_it));
      if (may_spoil_setup && !is_last && !path.empty())
        reject_line(line,
                    format("it may change {}, which the set-up above needs before each later line", path),
                    format("move this line to the end, {}", kRunItWhole));
    }
  }
}

void LostChanges::add(std::size_t line, const Effects& effects) {
  for (const std::string& name : effects.assigned) {
    const bool is_exported = effects.exported.contains(name) || std::getenv(name.c_str()) != nullptr;
    const bool is_mask = name.ends_with("_VISIBLE_DEVICES");
    if (!is_mask) variables_[name] = {line, is_exported, effects.unsteady};
  }
  if (effects.changes_shell && !shell_) shell_ = {line, false, effects.unsteady};
}

void LostChanges::forget(const Effects& effects) {
  for (const std::string& name : effects.assigned) variables_.erase(name);
}

void LostChanges::refuse(const Change& change, std::string_view what, std::size_t needed_by) {
  if (change.unsteady)
    reject_line(
        change.line,
        format("{} may answer differently each time, and line {} needs {}", *change.unsteady, needed_by,
               what),
        format("each line has a shell of its own; export the value before `gpuden each`,\n{}", kRunItWhole));
  reject_line(change.line, format("it runs a command, and also changes {} for line {}", what, needed_by),
              format("give that change a line of its own, put the whole line in ( ),\n{}", kRunItWhole));
}

void LostChanges::check_not_needed(std::size_t line, Parts parts, const EffectReader& reader) const {
  if (shell_ && reader.of(parts).runs > Runs::remark) refuse(*shell_, "the shell", line);
  for (const auto& [name, change] : variables_) {
    if (needs_variable(parts, name, change.is_exported, reader)) refuse(change, "$" + name, line);
  }
}

}  // namespace gpuden::config
