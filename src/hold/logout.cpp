#include "hold/logout.hpp"

#include <unistd.h>

#include <array>
#include <map>

#include "guard/scope.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::hold {
namespace {

// The first main file counts, and of drop-ins with one name the first.
std::string read_logind_settings() {
  constexpr std::array kFolders{"/etc/systemd", "/run/systemd", "/usr/local/lib/systemd", "/usr/lib/systemd"};
  std::optional<std::string> main;
  std::map<std::string, std::string> drop_ins;
  for (const char* folder : kFolders) {
    if (!main) main = sys::read_file(format("{}/logind.conf", folder));
    for (const auto& name : sys::list_directory(format("{}/logind.conf.d", folder))) {
      if (name.ends_with(".conf")) drop_ins.emplace(name, format("{}/logind.conf.d/{}", folder, name));
    }
  }
  std::string text = main.value_or("");
  for (const auto& [name, path] : drop_ins) text += "\n" + sys::read_file(path).value_or("");
  return text;
}

void add_names(std::optional<std::vector<std::string_view>>& names, std::string_view value) {
  if (!names || value.empty()) names.emplace();
  for (const auto name : sys::words(value)) names->push_back(name);
}

}  // namespace

bool kills_sessions_of(std::string_view user, std::string_view settings) {
  std::optional<bool> kills;
  bool kills_by_default = false;
  std::optional<std::vector<std::string_view>> only;
  std::optional<std::vector<std::string_view>> excluded;
  for (const auto line : sys::split(settings, '\n')) {
    const std::size_t equals = line.find('=');
    if (equals == std::string_view::npos) continue;
    const auto key = sys::trim(line.substr(0, equals));
    const auto value = sys::trim(line.substr(equals + 1));
    const bool is_true = sys::contains(sys::words("1 yes y true t on"), sys::lower(value));
    // The shipped file has the default that its logind was built with as a comment.
    if (key == "#KillUserProcesses") kills_by_default = is_true;
    if (key == "KillUserProcesses") kills = is_true;
    if (key == "KillOnlyUsers") add_names(only, value);
    if (key == "KillExcludeUsers") add_names(excluded, value);
  }
  if (sys::contains(excluded.value_or(sys::words("root")), user)) return false;
  if (only && !only->empty()) return sys::contains(*only, user);
  return kills.value_or(kills_by_default);
}

Logout foresee_logout() {
  const std::string user = sys::user_name(geteuid());
  const bool lingers = sys::exists("/var/lib/systemd/linger/" + user);
  const std::string groups = sys::read_file("/proc/self/cgroup").value_or("");
  // As in a desktop's terminal.
  const bool is_under_users_systemd =
      groups.find(format("/user@{}.service/", geteuid())) != std::string::npos;
  if (is_under_users_systemd) return lingers ? Logout::needs_own_scope : Logout::needs_lingering;
  const bool is_in_a_service =
      groups.find(":/system.slice/") != std::string::npos || guard::is_sheltered(guard::cgroup_of(getpid()));
  if (is_in_a_service || !kills_sessions_of(user, read_logind_settings())) return Logout::is_harmless;
  return lingers ? Logout::needs_own_scope : Logout::needs_lingering;
}

}  // namespace gpuden::hold
