#include "config/outline.hpp"

#include <algorithm>
#include <utility>

#include "config/script_checks.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr std::size_t kMostStatements = 200'000;

// As `true`, `test -e model` and `exit 3` do, which a list may have among its commands.
bool only_gives_code(const Foreground& line, const Effects& effects) {
  if (effects.runs != Runs::nothing) return false;
  return !effects.may_exit || (line.parts.size() == 1 && line.parts[0].words.size() == 2);
}

class OutlineReader {
 public:
  void add(const Statement& statement) {
    if (statement.text.size() > kLongestScript)
      throw sys::Error(format("line {} is longer than the limit of 128 KiB", statement.line));
    if (++count_ > kMostStatements)
      throw sys::Error(format("the list has more commands than the limit of {}", kMostStatements));
    const Foreground line = bring_to_foreground(statement);
    const Effects effects = reader_.of(line.parts);
    reader_.learn_functions(statement);
    if (is_wait(line, effects)) return;

    if (const auto sign =
            outline_.script_because ? std::nullopt : find_sign_of_script(statement, line, effects))
      outline_.script_because = format("line {} {}", statement.line, *sign);
    assigned_.insert(effects.assigned.begin(), effects.assigned.end());
    if (effects.runs == Runs::work) {
      outline_.last_work = statement.line;
    } else if (!first_chore_ && !only_gives_code(line, effects)) {
      first_chore_ = statement.line;
    }
    const bool is_command = !is_setup(effects) || effects.may_exit;
    if (is_command) outline_.before_last_command = std::exchange(outline_.last_command, statement.line);
  }

  Outline finish() && {
    const bool has_chores_among_work = first_chore_ && outline_.last_work > 0;
    if (has_chores_among_work && !outline_.script_because)
      outline_.script_because = format("line {} needs no GPU", first_chore_.value_or(0));
    return std::move(outline_);
  }

 private:
  [[nodiscard]] std::optional<std::string_view> find_sign_of_script(const Statement& statement,
                                                                    const Foreground& line,
                                                                    const Effects& effects) const {
    const auto is_read = [&](const std::string& name) {
      return needs_variable(line.parts, name, false, reader_);
    };
    const bool only_assigns = effects.changes_anything() && line.parts.size() == 1;
    if (line.was_in_background) return "ends in &";
    if (statement.has_long_block) return "starts a block";
    if (only_assigns || (is_setup(effects) && !statement.has_loop)) return "changes the shell";
    if (std::ranges::any_of(assigned_, is_read)) return "reads an earlier one's variable";
    return std::nullopt;
  }

  Outline outline_;
  EffectReader reader_;
  std::set<std::string> assigned_;
  std::optional<std::size_t> first_chore_;
  std::size_t count_ = 0;
};

}  // namespace

Outline read_outline(std::string_view text, std::string_view file_name) {
  OutlineReader reader;
  for_each_statement(text, [&](const Statement& statement) { reader.add(statement); });
  Outline outline = std::move(reader).finish();
  if (text.starts_with("#!")) outline.script_because = "it starts with #!";
  if (file_name.ends_with(".sh") || file_name.ends_with(".bash")) outline.script_because = "its name says so";
  return outline;
}

bool is_setup(const Effects& effects) {
  const Runs most = effects.changes_shell ? Runs::folder : Runs::remark;  // as in `mkdir -p out && cd out`
  return effects.changes_anything() && effects.runs <= most && !effects.unsteady;
}

bool is_wait(const Foreground& line, const Effects& effects) {
  const bool starts_jobs =
      std::ranges::any_of(line.parts, [](const auto& part) { return part.ended_by == "&"; });
  const bool lists_jobs = line.parts[0].mentions("jobs -p");
  return calls(line.parts, "wait") && !starts_jobs && (effects.runs <= Runs::remark || lists_jobs);
}

bool calls(std::span<const SimpleCommand> parts, std::string_view programs) {
  return std::ranges::any_of(parts, [&](const SimpleCommand& part) {
    return !part.in_function && sys::is_one_of(part.program(), programs);
  });
}

}  // namespace gpuden::config
