#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "sys/fd.hpp"

namespace gpuden::sys {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  bool zombie = false;
  bool runnable = false;
  bool stopped = false;
  std::uint64_t start = 0;  // in clock ticks since boot; it tells a process from a later one with its pid
};

inline bool is_same_process(const Process& left, const Process& right) {
  return left.pid == right.pid && left.start == right.start;
}

// Its folder in /proc. All pids here are those of our own PID namespace, even where /proc is an outer one's.
std::string process_folder(pid_t pid);
std::vector<pid_t> list_pids();
std::optional<Process> find_process(pid_t pid);
// From `parent` up, as far as /proc shows them.
std::vector<Process> ancestors(pid_t parent = getppid());
// The living processes below `root`, parents first.
std::vector<Process> descendants(pid_t root = getpid());

bool still_runs(const Process& process);
// None before Linux 5.3.
Fd open_process(pid_t pid);
// Never to a later process with the same pid. False if it runs and we may not signal it.
bool send_signal(const Process& process, int signal);
// Replaces the name and command line that ps and pkill see. This destroys argv.
void set_process_title(const std::string& title);

std::optional<uid_t> process_owner(pid_t pid);
// Nothing for the uid that a user namespace shows in place of every user that it does not map.
std::optional<uid_t> unless_unmapped(uid_t uid);
// The login name, or the number where there is none.
std::string user_name(uid_t uid);
std::string host_name();

}  // namespace gpuden::sys
