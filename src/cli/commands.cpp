#include <array>

#include "cli/command.hpp"

namespace gpuden::cli {

std::span<Command (*const)()> command_table() {
  static constexpr std::array kAll{run_command,     status_command, each_command,    reserve_command,
                                   release_command, cancel_command, report_command,  metrics_command,
                                   env_command,     doctor_command, explain_command, snapshot_command,
                                   site_command,    demo_command};
  return kAll;
}

}  // namespace gpuden::cli
