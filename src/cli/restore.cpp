#include "backend/restore.hpp"

#include "admin/restore_all.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

namespace gpuden::cli {

void restore_if_due() {
  try {
    backend::restore(make_listener(false));
  } catch (const sys::Error&) {
    // A command that needs the jobs will meet the same error, and the next one tries again.
  }
}

Command restore_command() {
  const auto is_for_all = std::make_shared<bool>();
  const auto restore = [is_for_all](const Strings& /*operands*/) {
    const run::Listener listener = make_listener(false);
    const bool is_done = *is_for_all ? admin::restore_all_users(listener) : backend::restore(listener);
    return is_done ? 0 : 1;
  };
  return {.name = "restore",
          .summary = "Bring back jobs and bookings after a reboot; a unit of systemd's starts this",
          .options = {flag(0, "all-users", "Everyone's, each as their owner", *is_for_all)},
          .run = restore};
}

}  // namespace gpuden::cli
