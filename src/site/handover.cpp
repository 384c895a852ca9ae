#include "site/handover.hpp"

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::site {
namespace {

// A leading dash in its name makes a shell read the profile.
Handover through_shell(const std::string& shell, bool login, Strings arguments) {
  arguments.insert(arguments.begin(), format("{}{}", login ? "-" : "", sys::base_name(shell)));
  return {shell, std::move(arguments)};
}

// A script job is the bare shell with the script's path on a pipe, or, in some builds, as its argument.
Handover for_pbs(Strings arguments, bool input_is_pipe_or_terminal) {
  const bool names_script = arguments.size() > 1 && arguments[1].ends_with(".SC");
  const bool is_shell =
      arguments[0].ends_with("sh") && (names_script || (arguments.size() == 1 && input_is_pipe_or_terminal));
  if (!is_shell) return {arguments[0], arguments};
  return through_shell(arguments[0], true, {arguments.begin() + 1, arguments.end()});
}

// The starter replaces the shell, so it must choose one by the queue's and the job's settings.
Handover for_grid_engine(Strings arguments, const grant::Context& context) {
  const std::string spool = context.variable("SGE_JOB_SPOOL_DIR").value_or("");
  const std::string config = context.machine.read(spool + "/config").value_or("");
  const auto settings = sys::lines_in(config);
  const auto shell = context.variable("SGE_STARTER_SHELL_PATH");
  const auto mode = context.variable("SGE_STARTER_SHELL_START_MODE");
  const bool login = context.variable("SGE_STARTER_USE_LOGIN_SHELL") == "true";

  if (sys::contains(settings, "no_shell=1")) return {arguments[0], arguments};
  if (!shell || sys::contains(settings, "handle_as_binary=1")) {
    return through_shell(shell.value_or(context.variable("SHELL").value_or("/bin/sh")), login,
                         {"-c", sys::join(arguments, " ")});
  }
  if (mode == "unix_behavior") return {arguments[0], arguments};
  if (mode == "script_from_stdin" && arguments[0] != "-s") arguments.insert(arguments.begin(), "-s");
  return through_shell(*shell, login, std::move(arguments));
}

}  // namespace

Handover plan_handover(const grant::Scheduler& scheduler, Strings arguments, const grant::Context& context,
                       bool input_is_pipe_or_terminal) {
  if (arguments.empty()) throw sys::Error(format("{} gave its hook no command", scheduler.title));
  if (&scheduler == &grant::kGridEngine) return for_grid_engine(std::move(arguments), context);
  if (&scheduler == &grant::kPbs || &scheduler == &grant::kTorque)
    return for_pbs(std::move(arguments), input_is_pipe_or_terminal);
  const bool is_command_line = &scheduler == &grant::kLsf && arguments.size() == 1 &&
                               context.machine.access(arguments[0]) == host::Access::absent;
  return is_command_line ? through_shell("/bin/sh", false, {"-c", arguments[0]})
                         : Handover{arguments[0], arguments};
}

}  // namespace gpuden::site
