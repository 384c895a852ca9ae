#pragma once

#include <map>

#include "config/background.hpp"
#include "config/shell_effects.hpp"

// What cannot mean in a sweep what it means to bash. Each of these throws, naming the line.
namespace gpuden::config {

// The way out that every script has.
constexpr const char* kRunItWhole = "or run the file as one job: gpuden submit bash FILE";

void check_no_directives(std::string_view text);
// For a line of a list or a script.
void check_line(std::size_t line, std::span<const SimpleCommand> parts);
// Only for a script's, whose lines bash would run in one shell.
void check_script_line(std::size_t line, std::span<const SimpleCommand> parts);
// A file that set-up sources is read again before each command, so it must be set-up itself.
void check_sourced_files(std::size_t line, std::span<const SimpleCommand> parts);

// Whether they read the variable before they give it a value. Every program reads an exported one.
bool needs_variable(std::span<const SimpleCommand> parts, const std::string& name, bool is_exported,
                    const EffectReader& reader);

// What set-up needs each time that it runs, and what each command has of its own.
class SharedThings {
 public:
  void note_setup(std::span<const SimpleCommand> parts);
  void check_command(std::size_t line, std::span<const SimpleCommand> parts, Runs runs, bool is_last);

 private:
  std::set<std::string> folders_;
  std::set<std::string> sourced_;
  bool has_used_pid_ = false;
  bool has_set_temp_folder_ = false;
};

// What earlier commands have done to their shells. Each has its own, so that does not reach the later ones.
class LostChanges {
 public:
  void add(std::size_t line, const Effects& effects);
  // For variables that set-up has given a new value.
  void forget(const Effects& effects);
  void check_not_needed(std::size_t line, std::span<const SimpleCommand> parts,
                        const EffectReader& reader) const;

 private:
  struct Change {
    std::size_t line = 0;
    bool is_exported = false;
    std::optional<std::string> unsteady;
  };
  [[noreturn]] static void refuse(const Change& change, std::string_view what, std::size_t needed_by);

  std::map<std::string, Change> variables_;
  std::optional<Change> shell_;
};

}  // namespace gpuden::config
