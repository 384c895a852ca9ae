#include <unistd.h>

#include "diagnose/fault.hpp"
#include "grant/pbs_vnodes.hpp"
#include "sys/format.hpp"

namespace gpuden::diagnose {
namespace {

Verdict check_pbs_log(const Scene& scene) {
  auto home = grant::pbs_setting(scene.machine, scene.environment, "PBS_MOM_HOME");
  if (!home) home = grant::pbs_setting(scene.machine, scene.environment, "PBS_HOME");
  if (!home) return std::nullopt;
  const std::string log = scene.machine.ask(host::Probe::pbs_log, *home + "/mom_logs").value_or("");
  if (log.empty()) return std::nullopt;
  return Sighting{
      Severity::warning, "", {format("{} holds a job's environment, and every user can read it", log)}};
}

// That is how a guarded host should be, so it is an error only where a log shows that a program has failed.
Verdict check_guard(const Scene& scene) {
  if (!scene.host.is_guarded || geteuid() == 0) return std::nullopt;
  return Sighting{scene.clue.empty() ? Severity::warning : Severity::error,
                  "this host's guard opens GPUs only to jobs; use `gpuden run`",
                  {"the guard is on, and this shell is in no job"}};
}

}  // namespace

std::vector<Fault> site_faults() {
  return {{"pbs-logs-environment", "PBS writes jobs' variables to a log that every user can read",
           "A file in mom_logs has `env orig:` lines. PBS writes them whenever a launch hook changes a "
           "variable, as the hook of gpuden 0.2 does.",
           "Replace any token or password that you have passed to a job.",
           "Import the hook that `gpuden site hook pbs` writes now. For other hooks, add `$logevent 0x2ff` "
           "to mom_priv/config and send pbs_mom SIGHUP. Then `chmod 600` the logs that exist.",
           check_pbs_log},
          {"locked-out-by-guard", "the program ran outside a job, and the guard kept the GPUs closed",
           "`gpuden guard` says that it is on, and opening a GPU's device file fails with `Operation not "
           "permitted`.",
           "Start the program with `gpuden run --` or `gpuden submit --`. For a notebook, use `gpuden kernel "
           "install` or `gpuden reserve`.",
           "To leave a GPU open to all, `exclude` it. A service needs a system account.", check_guard,
           Silence::clears}};
}

}  // namespace gpuden::diagnose
