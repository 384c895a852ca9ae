#include "site/hooks.hpp"

#include <array>

#include "site/hook_texts.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::site {
namespace {

// In each text, @HOOK@ stands for the installed hook, @FILE@ for the written one, and @GPUDEN@ for the
// binary.
struct Recipe {
  std::string_view scheduler;
  std::string_view suffix;
  std::string_view text;
  std::string_view install;
  std::string_view remove;
};

constexpr std::string_view kPbsSteps =
    R"(# First, on every execution host. Otherwise PBS logs each job's arguments for all to read:
. /etc/pbs.conf; echo '$logevent 0x2ff' >>"${PBS_MOM_HOME:-$PBS_HOME}/mom_priv/config"; pkill -HUP -x pbs_mom
# Then, on the server:
qmgr -c 'create hook gpuden event="queuejob,execjob_begin,execjob_launch"'
qmgr -c 'set hook gpuden order=200'   # after the cgroups hook
qmgr -c 'import hook gpuden application/x-python default @FILE@'
# Last, choose one way to say which GPU is whose:
# 1. Jobs ask with ngpus: `gpuden site inventory pbs`, on each GPU host, prints the steps.
# 2. By queue. In each GPU host's /etc/gpuden.toml, with your own names:
#      queue.gpuq.gpus = ["V100"]
#      queue.cpuq.gpus = []
#    So that PBS starts no more of gpuq's jobs than there are such GPUs:
#      qmgr -c 'set queue gpuq max_run="[o:PBS_ALL=1]"'
)";

constexpr std::array<Recipe, 7> kRecipes{{
    {"slurm", "", kShellHook,
     "install -D -m 755 @FILE@ @HOOK@   # on every node\n"
     "# in slurm.conf:\nTaskProlog=@HOOK@\n# then:\nscontrol reconfigure\n",
     "# delete the TaskProlog line, then:\nscontrol reconfigure\nrm @HOOK@\n"},
    {"pbs", ".py", kPbsHook, kPbsSteps, "qmgr -c 'delete hook gpuden'\n"},
    {"torque", "", kShellHook,
     "install -D -m 755 @FILE@ @HOOK@   # on every node\n"
     "# in mom_priv/config, without $job_starter_run_privileged:\n$job_starter @HOOK@\n# then restart "
     "pbs_mom\n",
     "# delete the $job_starter line and restart pbs_mom, then:\nrm @HOOK@\n"},
    {"condor", "", kShellHook,
     "install -D -m 755 @FILE@ @HOOK@   # on every execution point\n"
     "echo 'USER_JOB_WRAPPER = @HOOK@' > /etc/condor/config.d/90-gpuden.conf\ncondor_reconfig\n",
     "rm /etc/condor/config.d/90-gpuden.conf\ncondor_reconfig\nrm @HOOK@\n"},
    {"sge", "", kShellHook,
     "install -D -m 755 @FILE@ @HOOK@   # on every execution host\n"
     "qconf -mattr queue starter_method @HOOK@ all.q   # for each queue\n",
     "qconf -mattr queue starter_method NONE all.q\nrm @HOOK@\n"},
    {"lsf", "", kShellHook,
     "install -D -m 755 @FILE@ @HOOK@   # on every execution host\n"
     "# in each queue of lsb.queues:\nJOB_STARTER = @HOOK@\n# then:\nbadmin reconfig\n",
     "# delete the JOB_STARTER lines, then:\nbadmin reconfig\nrm @HOOK@\n"},
    {"flux", ".lua", kFluxHook,
     "install -D -m 644 @FILE@ /etc/flux/shell/lua.d/gpuden.lua   # on every node\n",
     "rm /etc/flux/shell/lua.d/gpuden.lua\n"},
}};

}  // namespace

Hook make_hook(std::string_view scheduler, const std::string& gpuden) {
  // These would need other quoting in each of three languages.
  if (gpuden.find_first_of("'\"\\\n@=") != std::string::npos) {
    throw sys::Error(format("a hook cannot name the program '{}'", gpuden),
                     "install gpuden in /usr/local/bin");
  }
  const auto* recipe =
      std::ranges::find_if(kRecipes, [&](const Recipe& each) { return each.scheduler == scheduler; });
  if (recipe == kRecipes.end()) throw sys::Error(format("there is no hook for {}", scheduler));
  const std::string file = format("gpuden-{}-hook{}", scheduler, recipe->suffix);
  const auto fill = [&](std::string_view text) {
    std::string filled = sys::replace_all(text, "@HOOK@", "/usr/local/libexec/@FILE@");
    filled = sys::replace_all(filled, "@FILE@", file);
    filled = sys::replace_all(filled, "@SIGNATURE@", format("{} {}`.", kHookSignature, scheduler));
    filled = sys::replace_all(filled, "@SCHEDULER@", scheduler);
    return sys::replace_all(filled, "@GPUDEN@", gpuden);
  };
  return {file, fill(recipe->text), fill(recipe->install), fill(recipe->remove)};
}

}  // namespace gpuden::site
