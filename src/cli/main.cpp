#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/parse.hpp"
#include "sys/fd.hpp"

int main(int argc, char** argv) {
  using namespace gpuden;
  bool wraps_program = false;
  try {
    sys::reserve_standard_descriptors();
    const std::string_view name = argc > 1 ? argv[1] : "";
    const std::vector commands{cli::run_command(), cli::status_command(), cli::demo_command()};
    for (const auto& command : commands) {
      if (name != command.name) continue;
      wraps_program = command.wraps_program;
      const auto operands = cli::parse(command, {argv + 1, argv + argc});
      return operands ? command.run(*operands) : 0;
    }
    cli::answer_without_command(commands, name);
    return 0;
  } catch (const std::exception& error) {
    return cli::report_failure(error, wraps_program);
  }
}
