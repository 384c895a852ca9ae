#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "config/shell_syntax.hpp"

// What a statement of the shell does, as far as its words tell.
namespace gpuden::config {

enum class Runs {
  nothing,  // it tests, or gives an exit code
  remark,   // it only prints
  folder,   // mkdir -p, which can be repeated
  chore,    // it handles files, or sleeps
  work,     // any program that is not known to be one of these, and so may need a GPU
};

struct Effects {
  Runs runs = Runs::nothing;
  bool changes_shell = false;  // in any way but by a variable
  bool sources = false;        // it runs text that cannot be seen here
  bool may_exit = false;
  std::set<std::string> assigned;
  std::set<std::string> exported;
  std::optional<std::string> unsteady;  // what in it may answer differently each time

  [[nodiscard]] bool changes_anything() const { return changes_shell || !assigned.empty(); }
  void add(const Effects& more);
};

// It remembers the functions that it has seen defined.
class EffectReader {
 public:
  void learn_functions(const Statement& statement);
  // Without those of the functions that they define.
  [[nodiscard]] Effects of(std::span<const SimpleCommand> parts) const;
  [[nodiscard]] Effects of(const SimpleCommand& part) const;

 private:
  [[nodiscard]] Effects of_program(const SimpleCommand& part) const;
  [[nodiscard]] Effects of_substitution(std::string_view commands) const;

  std::map<std::string, Effects, std::less<>> functions_;
  mutable int depth_ = 0;  // of substitutions
};

bool is_test(const SimpleCommand& part);
// Without quotes, and with ~ and $HOME expanded. Nothing if the shell would expand more.
std::optional<std::string> literal_path(std::string_view word);

}  // namespace gpuden::config
