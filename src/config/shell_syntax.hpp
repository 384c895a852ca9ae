#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

// As much of the shell's grammar as tells where a statement ends and what it runs. It expands nothing. All
// views are into the script.
namespace gpuden::config {

struct SimpleCommand {
  std::vector<std::string_view> words;  // as written; of the keywords, only `for`, `select` and `case`
  std::string_view ended_by;            // "&", "&&", ";" and so on; empty at the statement's end
  bool in_subshell = false;
  bool is_nested = false;  // in any group, loop or condition
  bool in_function = false;
  std::vector<std::string_view> substitutions;  // the commands in its $( ), <( ) and backquotes

  // The position of the first word that is no assignment.
  [[nodiscard]] std::size_t start() const;
  // Its base name. Empty if there are only assignments.
  [[nodiscard]] std::string_view program() const;
  [[nodiscard]] std::span<const std::string_view> arguments() const;
  [[nodiscard]] bool mentions(std::string_view text) const;
};

// What a shell would read before it runs anything: mostly one line.
struct Statement {
  std::size_t line = 0;
  std::string_view text;  // with its comment
  std::string_view code;  // without
  std::vector<SimpleCommand> parts;
  std::vector<std::string_view> functions;  // that it defines
  bool has_loop = false;
  bool has_long_block = false;  // a loop, condition or group over several lines
};

// Throws, naming the line, for a here-document and for what is never closed.
void for_each_statement(std::string_view script, const std::function<void(const Statement&)>& visit);

// For text within a statement. False if not all of it can be read.
bool for_each_part(std::string_view text, const std::function<void(const SimpleCommand&)>& visit);

// NAME in NAME=VALUE or NAME+=VALUE. Empty for any other word.
std::string_view assigned_name(std::string_view word);
// Whether the shell would read that variable in this word.
bool reads_variable(std::string_view word, std::string_view name);
[[noreturn]] void reject_line(std::size_t line, std::string_view problem, std::string_view help);

}  // namespace gpuden::config
