#include "site/install.hpp"

#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "grant/ids.hpp"
#include "plan/need.hpp"
#include "site/inventory.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::site {
namespace {

bool everyone_can_run(std::string path) {
  for (struct stat status{}; !path.empty(); path.erase(path.rfind('/'))) {
    if (stat(path.c_str(), &status) != 0 || (status.st_mode & S_IXOTH) == 0) return false;
  }
  return true;
}

std::optional<std::string> why_left_out(const host::Gpu& gpu, const host::Host& host,
                                        const config::Settings& settings) {
  if (const auto* rule = plan::find_exclusion(gpu, settings)) return "excluded by " + rule->file;
  if (gpu.unusable_because) return gpu.unusable_because;
  if (sys::contains(grant::in_pci_order(host), gpu.index)) return std::nullopt;
  return gpu.parent ? "MIG instances are for the scheduler to detect" : "it is not of the host's main kind";
}

}  // namespace

WrittenHook write_hook(const grant::Scheduler& scheduler) {
  const auto gpuden = sys::read_link("/proc/self/exe");
  if (!gpuden) sys::throw_errno("find gpuden's own path");
  const Hook hook = make_hook(scheduler.name, *gpuden);
  const auto existing = sys::read_user_file(hook.file_name);
  const bool is_anothers = existing && existing->find(kHookSignature) == std::string::npos;
  if (is_anothers || sys::read_link(hook.file_name))
    throw sys::Error(format("./{} exists, and is not a hook that gpuden wrote", hook.file_name),
                     "move it away first");
  sys::write_file(hook.file_name, hook.text);
  sys::checked(chmod(hook.file_name.c_str(), 0755), "make the hook executable");
  return {hook, *gpuden, everyone_can_run(*gpuden)};
}

Inventory take_inventory(const grant::Scheduler& scheduler, const host::Host& host,
                         const config::Settings& settings) {
  Inventory inventory;
  std::vector<host::GpuIndex> gpus;
  for (const auto& gpu : host.gpus) {
    if (const auto reason = why_left_out(gpu, host, settings)) {
      inventory.left_out[gpu.index] = *reason;
    } else {
      gpus.push_back(gpu.index);
    }
  }
  struct sysinfo system {};
  sys::checked(sysinfo(&system), "read the memory size");
  inventory.text =
      make_inventory(scheduler.name, host, gpus, config::Bytes{system.totalram} * system.mem_unit);
  if (&scheduler == &grant::kPbs) inventory.steps = pbs_inventory_steps(host, gpus);
  return inventory;
}

}  // namespace gpuden::site
