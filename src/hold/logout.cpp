#include "hold/logout.hpp"

#include <unistd.h>

#include "guard/client.hpp"
#include "guard/scope.hpp"
#include "sys/errand.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::hold {
namespace {

bool logind_kills_sessions_of(const std::string& user) {
  if (!sys::exists("/run/systemd/seats")) return false;  // there is no logind
  const Strings question{"busctl",
                         "get-property",
                         "org.freedesktop.login1",
                         "/org/freedesktop/login1",
                         "org.freedesktop.login1.Manager",
                         "KillExcludeUsers",
                         "KillOnlyUsers",
                         "KillUserProcesses"};
  const std::string answer = sys::Errand(question, sys::from_now(5s), 1 << 20).finish().output;
  const auto lines = sys::lines_in(sys::trim(answer));
  if (lines.size() != 3) return false;

  constexpr std::string_view kNobody = "as 0";
  const auto names_user = [&](std::string_view list) {
    return sys::contains(sys::words(list), format("\"{}\"", user));
  };
  const bool is_excluded = lines[0] == kNobody ? user == "root" : names_user(lines[0]);
  if (is_excluded) return false;
  return lines[1] == kNobody ? lines[2] == "b true" : names_user(lines[1]);
}

bool would_be_ended(const std::string& user) {
  const std::string groups = sys::read_file("/proc/self/cgroup").value_or("");
  const bool is_in_desktops_terminal =
      groups.find(format("/user@{}.service/", geteuid())) != std::string::npos;
  if (is_in_desktops_terminal) return true;
  const bool is_in_a_service = sys::has_part(groups, ":/system.slice/");
  if (is_in_a_service || guard::is_sheltered(guard::cgroup_of(getpid()))) return false;
  return logind_kills_sessions_of(user);
}

}  // namespace

bool escape_logout() {
  const std::string user = sys::user_name(geteuid());
  if (!would_be_ended(user) || guard::seek_shelter()) return true;
  const bool users_systemd_stays = sys::exists("/var/lib/systemd/linger/" + user);
  if (!users_systemd_stays) return false;
  try {
    guard::start_scope(guard::Manager::user, format("gpuden-detached-{}.scope", getpid()), getpid(), {});
    return true;
  } catch (const sys::Error&) {
    return false;
  }
}

}  // namespace gpuden::hold
