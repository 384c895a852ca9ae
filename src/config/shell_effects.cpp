#include "config/shell_effects.hpp"

#include <algorithm>

#include "sys/environment.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

using sys::is_one_of;

constexpr std::string_view kShellChangers =
    "cd pushd popd set unset ulimit umask alias unalias shopt hash shift getopts trap module ml deactivate";
constexpr std::string_view kDeclarers = "export declare typeset readonly";
constexpr std::string_view kInert = "true false : exit return break continue local case wait disown";
// Their answers depend on their words and on the host, and so are the same before each command.
constexpr std::string_view kSteady =
    "echo printf pwd dirname basename seq expr hostname whoami id uname nproc which tr cut bc tput";
constexpr std::string_view kChores =
    "mkdir rm rmdir cp mv ln touch chmod tar zip unzip gzip gunzip rsync scp wget curl git ls cat tee head "
    "tail "
    "grep sed sort uniq wc diff du df date sleep sync mktemp readlink realpath read kill pkill killall "
    "tensorboard";

std::string_view first_argument(const SimpleCommand& part) {
  return part.arguments().empty() ? std::string_view{} : part.arguments()[0];
}

// A ./sleep is the user's own program.
bool is_systems(const SimpleCommand& part) {
  const std::string_view word = part.words[part.start()];
  return !sys::contains(word, '/') || word.starts_with("/bin/") || word.starts_with("/usr/bin/");
}

bool writes_file(const SimpleCommand& part) {
  return std::ranges::any_of(part.words, [](std::string_view word) {
    const bool redirects = sys::contains(word.substr(0, word.find_first_of("\"'")), '>');
    return redirects && !sys::has_part(word, ">&") && !word.ends_with("/dev/null");
  });
}

bool switches_environment(const SimpleCommand& part) {
  return is_one_of(part.program(), "conda mamba micromamba spack pyenv") &&
         is_one_of(first_argument(part), "activate deactivate load shell");
}

bool is_steady(const SimpleCommand& part) {
  const std::string_view program = part.program();
  if (is_one_of(program, "readlink realpath")) return part.mentions("$0") || part.mentions("BASH_SOURCE");
  if (program == "git") return part.mentions("--show-toplevel");
  if (program == "command") return first_argument(part) == "-v";
  if (is_one_of(program, "conda mamba micromamba pyenv"))
    return is_one_of(first_argument(part), "info init shell shell.bash shell.posix");
  return is_one_of(program, kSteady);
}

// A sweep may well make a file, and is not expected to remove one that is there before it.
std::optional<std::string> find_unsteady_test(const SimpleCommand& part) {
  const auto words = part.arguments();
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if (!is_one_of(words[i], "-e -f -d -s -r -w -x -L -nt -ot")) continue;
    const auto path = literal_path(words[i + 1]);
    if (!path || !sys::exists(*path)) return format("the test of {}", words[i + 1]);
  }
  return std::nullopt;
}

// As in ((i++)), `let n=3` and `for ((i = 0; ...))`.
std::string first_name_in(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of("( \"'+-"), text.size()));
  return std::string(text.substr(0, text.find_first_of("=+-*/<>[ )\"'")));
}

Effects of_declaration(const SimpleCommand& part) {
  Effects effects;
  const bool exports = part.program() == "export" || sys::contains(part.arguments(), "-x");
  for (const std::string_view word : part.arguments()) {
    if (word.starts_with('$') || word == "-f") effects.changes_shell = true;
    if (word.starts_with('-')) continue;
    effects.assigned.insert(first_name_in(word));
    if (exports) effects.exported.insert(first_name_in(word));
  }
  return effects;
}

Effects of_reading(const SimpleCommand& part) {
  Effects effects{.runs = part.mentions("<<<") ? Runs::nothing : Runs::chore};
  for (const std::string_view word : part.arguments()) {
    if (word.starts_with('<')) break;
    if (!word.starts_with('-')) effects.assigned.emplace(word);
  }
  return effects;
}

// Nothing for a program that is not the shell's own.
std::optional<Effects> of_builtin(const SimpleCommand& part) {
  const std::string_view program = part.program();
  const std::string_view word = part.words[part.start()];
  const std::string_view argument = first_argument(part);
  const bool evaluates_output =
      program == "eval" && (argument.starts_with("\"$(") || argument.starts_with("$("));
  if (word.starts_with("((")) return Effects{.assigned = {first_name_in(word)}};
  if (word.starts_with("for((")) return Effects{.assigned = {first_name_in(word.substr(3))}};
  if (is_one_of(program, "for select let")) return Effects{.assigned = {first_name_in(argument)}};
  if (is_one_of(program, "read mapfile readarray")) return of_reading(part);
  if (is_one_of(program, kDeclarers)) return of_declaration(part);
  if (is_test(part)) return Effects{.unsteady = find_unsteady_test(part)};
  if (is_one_of(program, kInert)) return Effects{.may_exit = program == "exit"};
  if (is_one_of(program, "source .") || evaluates_output)
    return Effects{.changes_shell = true, .sources = true};
  if (is_one_of(program, kShellChangers) || switches_environment(part)) return Effects{.changes_shell = true};
  return std::nullopt;
}

}  // namespace

void Effects::add(const Effects& more) {
  runs = std::max(runs, more.runs);
  changes_shell = changes_shell || more.changes_shell;
  sources = sources || more.sources;
  may_exit = may_exit || more.may_exit;
  assigned.insert(more.assigned.begin(), more.assigned.end());
  exported.insert(more.exported.begin(), more.exported.end());
  if (!unsteady) unsteady = more.unsteady;
}

void EffectReader::learn_functions(const Statement& statement) {
  Effects effects;
  for (const SimpleCommand& part : statement.parts) {
    if (part.in_function) effects.add(of(part));
  }
  for (const std::string_view name : statement.functions) functions_[std::string(name)] = effects;
}

Effects EffectReader::of_program(const SimpleCommand& part) const {
  const std::string_view program = part.program();
  if (program.empty()) {
    Effects effects;
    for (const std::string_view word : part.words) effects.assigned.emplace(assigned_name(word));
    return effects;
  }
  if (const auto function = functions_.find(part.words[part.start()]); function != functions_.end())
    return function->second;
  if (auto effects = is_systems(part) || program.ends_with("))") ? of_builtin(part) : std::nullopt)
    return *effects;

  const bool tells_of_gpus = part.mentions("_VISIBLE_DEVICES") || part.mentions("GPUDEN_");
  const bool is_known = is_systems(part) && (is_steady(part) || is_one_of(program, kChores));
  if (!is_known || tells_of_gpus) return {.runs = Runs::work};
  if (program == "mkdir" && first_argument(part) == "-p") return {.runs = Runs::folder};
  return {.runs = is_steady(part) ? Runs::remark : Runs::chore};
}

Effects EffectReader::of_substitution(std::string_view commands) const {
  constexpr int kDeepest = 16;
  if (depth_ == kDeepest) return {.runs = Runs::work};
  Effects effects;
  const auto add_part = [&](const SimpleCommand& part) {
    const Effects inner = of(part);
    effects.add({.runs = inner.runs, .unsteady = inner.unsteady});
    if (inner.runs > Runs::remark) effects.add({.unsteady = format("`{}`", part.program())});
  };
  ++depth_;
  const bool is_read = for_each_part(commands, add_part);
  --depth_;
  return is_read ? effects : Effects{.runs = Runs::work, .unsteady = "its $( )"};
}

Effects EffectReader::of(const SimpleCommand& part) const {
  Effects effects = of_program(part);
  if (writes_file(part) && !effects.changes_anything()) effects.add({.runs = Runs::chore});
  for (const std::string_view commands : part.substitutions) effects.add(of_substitution(commands));
  for (const std::string_view name : {"RANDOM", "SRANDOM", "SECONDS", "EPOCHSECONDS", "BASHPID"}) {
    const auto reads_it = [&](std::string_view word) { return reads_variable(word, name); };
    if (std::ranges::any_of(part.words, reads_it)) effects.add({.unsteady = format("${}", name)});
  }
  if (part.mentions("$$")) effects.add({.unsteady = "$$"});
  if (part.in_subshell) return {.runs = effects.runs, .unsteady = effects.unsteady};
  return effects;
}

Effects EffectReader::of(std::span<const SimpleCommand> parts) const {
  Effects effects;
  for (const SimpleCommand& part : parts)
    effects.add(part.in_function ? Effects{.changes_shell = true} : of(part));
  return effects;
}

bool is_test(const SimpleCommand& part) { return is_one_of(part.program(), "[ [[ test"); }

std::optional<std::string> literal_path(std::string_view word) {
  std::string path(word);
  std::erase_if(path, [](char letter) { return letter == '"' || letter == '\''; });
  for (const std::string_view home : {"~/", "$HOME/", "${HOME}/"}) {
    if (path.starts_with(home))
      path.replace(0, home.size() - 1, sys::lookup(sys::current_environment(), "HOME").value_or(""));
  }
  if (path.find_first_of("$`*?\\") != std::string::npos) return std::nullopt;
  return path;
}

}  // namespace gpuden::config
