#include "host/cpus.hpp"

#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::host {
namespace {

// The CPUs' worth of time that one cgroup allows. "max" and -1 mean no limit.
std::optional<int> read_limit(Machine& machine, const std::string& folder, bool unified) {
  std::string text = machine.read(folder + (unified ? "/cpu.max" : "/cpu.cfs_quota_us")).value_or("");
  const auto quota = sys::to_number<std::uint64_t>(text.substr(0, text.find_first_of(" \n")));
  if (!quota) return std::nullopt;
  if (!unified) text = machine.read(folder + "/cpu.cfs_period_us").value_or("");
  const auto fields = sys::words(text);
  const auto period = fields.empty() ? std::nullopt : sys::to_number<std::uint64_t>(fields.back());
  if (!period || *period == 0) return std::nullopt;
  return static_cast<int>(std::clamp<std::uint64_t>((*quota + *period - 1) / *period, 1, 1 << 20));
}

// Every ancestor's limit applies. In a container the path may not exist, but its root does.
std::optional<int> read_quota(Machine& machine) {
  std::optional<int> tightest;
  const std::string memberships = machine.read("/proc/self/cgroup").value_or("");
  for (const auto line : sys::lines_in(memberships)) {
    const auto fields = sys::split(line, ':');
    if (fields.size() < 3) continue;
    const bool unified = fields[1].empty();
    if (!unified && !sys::contains(sys::split(fields[1], ','), "cpu")) continue;
    auto path = line.substr(fields[0].size() + fields[1].size() + 2);
    if (path == "/") path = "";
    while (true) {
      const auto limit =
          read_limit(machine, format("/sys/fs/cgroup{}{}", unified ? "" : "/cpu", path), unified);
      if (limit) tightest = std::min(*limit, tightest.value_or(*limit));
      const auto slash = path.rfind('/');
      if (slash == std::string_view::npos) break;
      path = path.substr(0, slash);
    }
  }
  return tightest;
}

}  // namespace

Cpus read_cpus(Machine& machine) {
  Cpus cpus{.allowed = machine.allowed_cpus(), .quota = read_quota(machine)};
  const auto online = sys::parse_ranges(machine.read("/sys/devices/system/cpu/online").value_or(""));
  cpus.online = static_cast<int>(std::max(online ? online->size() : 0, cpus.allowed.size()));
  return cpus;
}

std::optional<Bytes> read_hosts_memory(Machine& machine) {
  const std::string text = machine.read("/proc/meminfo").value_or("");
  const auto words = sys::words(text);
  if (words.size() < 2 || words[0] != "MemTotal:") return std::nullopt;
  const auto kibibytes = sys::to_number<Bytes>(words[1]);
  return kibibytes ? std::optional(*kibibytes << 10) : std::nullopt;
}

void read_cores(Machine& machine, Cpus& cpus) {
  for (const int cpu : cpus.allowed) {
    if (cpus.core.contains(cpu)) continue;
    const auto text =
        machine.read(format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu));
    const auto siblings = sys::parse_ranges(text.value_or("")).value_or(std::vector<int>{});
    for (const int sibling : siblings) cpus.core[sibling] = siblings.front();
  }
}

}  // namespace gpuden::host
