#include "sys/process.hpp"

#include <pwd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>

#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

namespace {

char* arguments_end = nullptr;

// glibc hands main's arguments to constructors too.
[[gnu::constructor]] void note_arguments(int argc, char** argv) {
  if (argc > 0) arguments_end = argv[argc - 1] + std::strlen(argv[argc - 1]) + 1;
}

// The values of a line such as "NSpid: 4711 3".
std::vector<pid_t> read_pids(const std::string& path, std::string_view label) {
  const std::string text = read_file(path).value_or("");
  std::vector<pid_t> pids;
  for (const auto line : lines_in(text)) {
    if (!line.starts_with(label)) continue;
    for (const auto word : words(line.substr(label.size())))
      pids.push_back(to_number<pid_t>(word).value_or(0));
  }
  return pids;
}

// How many PID namespaces ours is below that of /proc. A sandbox may keep the host's /proc.
std::size_t depth_below_proc() {
  static const std::size_t depth = []() -> std::size_t {
    if (read_link("/proc/self") == std::to_string(getpid())) return 0;
    return std::max<std::size_t>(read_pids("/proc/self/status", "NSpid:").size(), 1) - 1;
  }();
  return depth;
}

// These two give 0 for a process that the other side does not have.
pid_t as_proc_lists_it(pid_t pid) {
  if (depth_below_proc() == 0) return pid;
  const Fd handle = open_process(pid);
  const auto listed = read_pids("/proc/self/fdinfo/" + std::to_string(handle.get()), "Pid:");
  return listed.empty() ? 0 : listed.front();
}

pid_t as_we_know_it(pid_t listed) {
  if (depth_below_proc() == 0) return listed;
  const auto pids = read_pids("/proc/" + std::to_string(listed) + "/status", "NSpid:");
  if (pids.size() <= depth_below_proc()) return 0;
  const pid_t pid = pids[depth_below_proc()];
  const bool is_in_our_namespace = as_proc_lists_it(pid) == listed;
  return is_in_our_namespace ? pid : 0;
}

}  // namespace

std::string process_folder(pid_t pid) { return "/proc/" + std::to_string(as_proc_lists_it(pid)); }

std::vector<pid_t> list_pids() {
  std::vector<pid_t> pids;
  for (const auto& name : list_directory("/proc")) {
    const auto listed = to_number<pid_t>(name);
    if (const pid_t pid = listed ? as_we_know_it(*listed) : 0; pid > 0) pids.push_back(pid);
  }
  return pids;
}

std::optional<Process> find_process(pid_t pid) {
  if (pid <= 0) return std::nullopt;
  const std::string stat = read_value(process_folder(pid) + "/stat").value_or("");
  const auto open = stat.find('(');
  const auto close = stat.rfind(')');
  if (open == std::string::npos || close == std::string::npos || close + 2 > stat.size()) return std::nullopt;
  const auto fields = split(std::string_view(stat).substr(close + 2), ' ');
  constexpr std::size_t kThreads = 17;
  constexpr std::size_t kStart = 19;
  if (fields.size() <= kStart) return std::nullopt;
  // A process whose main thread has ended also shows as Z while its other threads run.
  return Process{.pid = pid,
                 .parent = as_we_know_it(to_number<pid_t>(fields[1]).value_or(0)),
                 .name = stat.substr(open + 1, close - open - 1),
                 .zombie = fields[0] == "Z" && fields[kThreads] == "1",
                 .runnable = fields[0] == "R",
                 .stopped = fields[0] == "T",
                 .start = to_number<std::uint64_t>(fields[kStart]).value_or(0)};
}

std::vector<Process> ancestors(pid_t parent) {
  constexpr std::size_t kDeepest = 256;
  std::vector<Process> chain;
  for (auto process = find_process(parent); process && chain.size() < kDeepest;
       process = find_process(process->parent)) {
    chain.push_back(*process);
  }
  return chain;
}

std::vector<Process> descendants(pid_t root) {
  std::multimap<pid_t, Process> by_parent;
  for (const pid_t pid : list_pids()) {
    if (const auto process = find_process(pid)) by_parent.emplace(process->parent, *process);
  }
  std::vector<Process> found;
  for (std::vector<pid_t> parents{root}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = by_parent.extract(parent)) {
      parents.push_back(child.mapped().pid);
      if (!child.mapped().zombie) found.push_back(child.mapped());
    }
  }
  return found;
}

bool still_runs(const Process& process) {
  const auto now = find_process(process.pid);
  return now && now->start == process.start && !now->zombie;
}

Fd open_process(pid_t pid) {
  constexpr long kPidfdOpen = 434;  // on every architecture
  return Fd(static_cast<int>(syscall(kPidfdOpen, pid, 0)));
}

bool send_signal(const Process& process, int signal) {
  constexpr long kPidfdSendSignal = 424;
  const Fd handle = open_process(process.pid);
  if (!still_runs(process)) return true;
  const long result =
      handle ? syscall(kPidfdSendSignal, handle.get(), signal, nullptr, 0) : kill(process.pid, signal);
  return result == 0 || errno != EPERM;
}

void set_process_title(const std::string& title) {
  prctl(PR_SET_NAME, title.c_str());
  // The kernel shows the memory from argv[0], where this glibc variable points.
  char* const start = program_invocation_name;
  if (arguments_end <= start) return;
  std::memset(start, 0, arguments_end - start);
  title.copy(start, arguments_end - start - 1);
}

std::optional<uid_t> process_owner(pid_t pid) {
  struct stat status {};
  if (stat(process_folder(pid).c_str(), &status) != 0) return std::nullopt;
  return unless_unmapped(status.st_uid);
}

std::optional<uid_t> unless_unmapped(uid_t uid) {
  static const std::optional<uid_t> placeholder = []() -> std::optional<uid_t> {
    const std::string map = read_file("/proc/self/uid_map").value_or("");
    if (map.empty() || contains(words(map), "4294967295")) return std::nullopt;
    return to_number<uid_t>(trim(read_file("/proc/sys/kernel/overflowuid").value_or("65534")));
  }();
  return uid == placeholder && uid != geteuid() ? std::nullopt : std::optional(uid);
}

std::string user_name(uid_t uid) {
  // A lookup can be a network request, and a long queue has few owners.
  static std::map<uid_t, std::string> known;
  const auto [entry, fresh] = known.try_emplace(uid);
  if (fresh) {
    const passwd* account = getpwuid(uid);
    entry->second = account != nullptr ? printable(account->pw_name) : std::to_string(uid);
  }
  return entry->second;
}

std::string host_name() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

}  // namespace gpuden::sys
