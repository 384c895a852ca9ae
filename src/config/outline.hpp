#pragma once

#include "config/background.hpp"
#include "config/shell_effects.hpp"

// What must be known of all of a sweep's lines before the first can be added. The file is read twice, since
// its lines would take several times its size.
namespace gpuden::config {

constexpr std::size_t kLongestScript = 130'000;  // under the kernel's limit for one variable

struct Outline {
  std::optional<std::string> script_because;
  // Lines, or 0 for none:
  std::size_t last_work = 0;
  std::size_t last_command = 0;
  std::size_t before_last_command = 0;

  [[nodiscard]] bool is_followed_by_one_command_of_work(std::size_t line) const {
    return before_last_command <= line && last_command > line && last_work == last_command;
  }
};

Outline read_outline(std::string_view text, std::string_view file_name);

// It changes the shell, and nothing in it needs to run at its place, or only once.
bool is_setup(const Effects& effects);
bool is_wait(const Foreground& line, const Effects& effects);
bool calls(std::span<const SimpleCommand> parts, std::string_view programs);

}  // namespace gpuden::config
