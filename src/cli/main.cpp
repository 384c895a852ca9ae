#include <unistd.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/parse.hpp"
#include "render/answers.hpp"
#include "sys/fd.hpp"

namespace {

using namespace gpuden;

// After a reboot, the first of these restores the user's jobs, unless something else has.
constexpr std::string_view kCommandsAboutJobs =
    "run status submit each jobs logs wait rerun clean cancel extend promote reserve release";

int perform(const cli::Command& command, std::span<char*> words) {
  bool wants_json = false;
  try {
    const auto operands = cli::parse(command, words, wants_json);
    if (!operands) return 0;
    if (sys::is_one_of(command.name, kCommandsAboutJobs)) cli::restore_if_due();
    return command.run(*operands);
  } catch (const std::exception& error) {
    const int code = cli::report_failure(error, command.wraps_program);
    if (command.on_failure) {
      command.on_failure(error);
    } else if (wants_json) {
      sys::write_all(STDOUT_FILENO, render::failure_json(error));
    }
    return code;
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    sys::reserve_standard_descriptors();
    const std::string_view name = argc > 1 ? argv[1] : "";
    std::vector<cli::Command> commands;
    for (const auto describe : cli::command_table()) {
      const cli::Command& command = commands.emplace_back(describe());
      if (name == command.name) return perform(command, {argv + 1, argv + argc});
    }
    for (const cli::Command& hidden :
         {cli::runner_command(), cli::restore_command(), cli::lookout_command(), cli::ids_command()}) {
      if (name == hidden.name) return perform(hidden, {argv + 1, argv + argc});
    }
    cli::answer_without_command(commands, name);
    return 0;
  } catch (const std::exception& error) {
    return cli::report_failure(error, false);
  }
}
