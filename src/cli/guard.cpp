#include "site/guard.hpp"

#include "admin/lookout.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "config/settings.hpp"
#include "guard/protocol.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

int show() {
  const auto text = sys::read_file(guard::kRulesFile);
  if (!text) {
    print("The guard is off.\n");
    return 0;
  }
  const guard::Rules rules = guard::decode_rules(*text);
  print(format("The guard is on, for uids from {}.\n", rules.first_user));
  for (const guard::RuledGpu& gpu : rules.gpus) {
    const char* state = gpu.is_guarded ? "guarded" : "open to all, since it is excluded or the desktop's";
    print(format("  GPU {}: {}\n", gpu.index,
                 gpu.devices.empty() ? "not guarded, since it has no device file of its own" : state));
  }
  return 0;
}

int manage(const Strings& operands) {
  const std::string action = sys::join(operands, " ");
  if (action == "install") {
    config::load_settings({});  // so that a slip in the settings is reported here
    site::install_guard();
  } else if (action == "uninstall") {
    site::uninstall_guard();
  } else if (!action.empty() && action != "status") {
    throw sys::usage_error(format("'{}' is not install, uninstall or status", action));
  }
  return show();
}

int look_out(const Strings& operands) {
  if (operands.empty()) admin::keep_lookout(say);
  admin::write_guard_rules(say);
  return 0;
}

}  // namespace

Command guard_command() {
  return {.name = "guard",
          .summary = "For root: make the rules bind, so that only jobs can open GPUs",
          .operands = "[install|uninstall|status]",
          .details = "It needs systemd and cgroup v2. Root's history is in /var/log/gpuden.",
          .run = manage};
}

Command lookout_command() {
  return {.name = "lookout",
          .summary = "Tell the guard about the GPUs; systemd starts this",
          .operands = "[once]",
          .run = look_out};
}

}  // namespace gpuden::cli
