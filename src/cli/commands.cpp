#include <array>

#include "cli/command.hpp"

namespace gpuden::cli {

std::span<Command (*const)()> command_table() {
  static constexpr std::array kAll{
      run_command,  status_command,  submit_command,  each_command,     jobs_command,   logs_command,
      wait_command, rerun_command,   clean_command,   cancel_command,   extend_command, promote_command,
      hold_command, reserve_command, release_command, kernel_command,   report_command, metrics_command,
      env_command,  doctor_command,  explain_command, snapshot_command, drain_command,  guard_command,
      site_command, demo_command};
  return kAll;
}

}  // namespace gpuden::cli
