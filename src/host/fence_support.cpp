#include "host/fence_support.hpp"

#include <unistd.h>

#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/landlock.hpp"
#include "sys/text.hpp"

namespace gpuden::host {

std::string probe_fence_support() {
  std::string report = format("landlock {}\n{}", sys::landlock_abi(), geteuid() == 0 ? "root\n" : "");
  const std::string mounts = sys::read_file("/proc/self/mounts").value_or("");
  for (const auto line : sys::lines_in(mounts)) {
    const auto fields = sys::words(line);  // SOURCE FOLDER TYPE OPTIONS
    if (fields.size() < 4 || fields[2] != "autofs") continue;
    const bool is_in_root = fields[1].rfind('/') == 0;
    const bool is_for_booting = fields[1] == "/boot" || fields[1] == "/efi";
    const bool gets_covered = sys::contains(sys::split(fields[3], ','), "direct");
    if (is_in_root && gets_covered && !is_for_booting) report += format("automount {}\n", fields[1]);
  }
  return report;
}

void read_fence_support(Machine& machine, Host& host) {
  if (host.fence_support) return;
  FenceSupport& support = host.fence_support.emplace();
  const std::string report = machine.ask(Probe::fence, "").value_or("");
  for (const auto line : sys::lines_in(report)) {
    const auto words = sys::words(line);
    if (line == "root") support.is_root = true;
    if (words.size() != 2) continue;
    // Before that, Landlock lets no file move to another folder.
    if (words[0] == "landlock" && sys::to_number<int>(words[1]) >= 2) support.landlock_problem.reset();
    // A rule is on the folder that is there now, and does not hold for what is mounted on it later.
    if (words[0] == "automount" && !support.landlock_problem)
      support.landlock_problem = format("Landlock would close {}, which is mounted on demand", words[1]);
  }
}

}  // namespace gpuden::host
