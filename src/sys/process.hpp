#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuden::sys {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  bool zombie = false;
};

std::optional<Process> find_process(pid_t pid);
// Nearest first, as far as /proc shows them.
std::vector<Process> ancestors();
// The living processes below this one.
std::vector<Process> descendants();
// Replaces the name and command line that ps and pkill see. This destroys argv.
void set_process_title(const std::string& title);

std::optional<uid_t> process_owner(pid_t pid);
// Nothing for the uid that a user namespace shows in place of every user that it does not map.
std::optional<uid_t> unless_unmapped(uid_t uid);
// The login name, or the number where there is none.
std::string user_name(uid_t uid);
std::string host_name();

}  // namespace gpuden::sys
