#include "guard/scope.hpp"

#include "guard/protocol.hpp"
#include "sys/errand.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::guard {

namespace {

// The first that is no slice. Only root can name that one, while users name what is below their own systemd.
std::string_view find_system_unit(std::string_view cgroup) {
  for (const auto name : sys::split(cgroup, '/')) {
    if (!name.empty() && !name.ends_with(".slice")) return name;
  }
  return "";
}

}  // namespace

std::vector<Property> limit_memory(std::uint64_t bytes) {
  // With swap, a job at its limit would crawl for hours, and take the disk with it.
  return {{"MemoryMax", "t", std::to_string(bytes)}, {"MemorySwapMax", "t", "0"}};
}

std::string start_scope(Manager manager, const std::string& name, pid_t pid,
                        std::vector<Property> properties) {
  const sys::Time deadline = sys::from_now(20s);
  // Without Delegate, newer systemds stop the whole scope when the kernel kills one process for memory.
  properties.insert(properties.end(), {{"PIDs", "au", "1", std::to_string(pid)},
                                       {"Delegate", "b", "true"},
                                       {"CollectMode", "s", "inactive-or-failed"}});
  Strings call{"busctl",
               manager == Manager::user ? "--user" : "--system",
               "call",
               "org.freedesktop.systemd1",
               "/org/freedesktop/systemd1",
               "org.freedesktop.systemd1.Manager",
               "StartTransientUnit",
               "ssa(sv)a(sa(sv))",
               name,
               "fail",
               std::to_string(properties.size())};
  for (const Property& property : properties) sys::append(call, property);
  call.emplace_back("0");
  const sys::Errand::Result result = sys::Errand(call, deadline, 1 << 16).finish();
  if (result.end == sys::Errand::End::exited && result.exit_code != 0)
    throw sys::Error("systemd gives no scope: " + sys::printable(sys::trim(result.errors)));

  for (; !sys::passed(deadline); sys::sleep_for(500us)) {
    if (std::string cgroup = cgroup_of(pid); cgroup.ends_with("/" + name)) return cgroup;
  }
  throw sys::Error("systemd has not made the scope in time");
}

std::string cgroup_of(pid_t pid) {
  const std::string text = sys::read_file(format("/proc/{}/cgroup", pid)).value_or("");
  for (const auto line : sys::lines_in(text)) {
    if (line.starts_with("0::")) return std::string(line.substr(3));
  }
  return "";
}

bool is_a_jobs(std::string_view cgroup) { return find_system_unit(cgroup).starts_with(kJobScopePrefix); }

bool is_sheltered(std::string_view cgroup) {
  return is_a_jobs(cgroup) || find_system_unit(cgroup).starts_with(kShelterScopePrefix);
}

}  // namespace gpuden::guard
