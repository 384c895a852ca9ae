#include "hold/logout.hpp"

#include <unistd.h>

#include "guard/client.hpp"
#include "guard/scope.hpp"
#include "sys/environment.hpp"
#include "sys/errand.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

namespace gpuden::hold {
namespace {

struct LogindRules {
  bool kills_sessions = false;
  bool removes_shared_memory = false;
};

LogindRules ask_logind() {
  if (!sys::exists("/run/systemd/seats")) return {};  // there is no logind
  const Strings question{"busctl",
                         "get-property",
                         "org.freedesktop.login1",
                         "/org/freedesktop/login1",
                         "org.freedesktop.login1.Manager",
                         "KillExcludeUsers",
                         "KillOnlyUsers",
                         "KillUserProcesses",
                         "RemoveIPC"};
  const std::string answer = sys::Errand(question, sys::from_now(5s), 1 << 20).finish().output;
  const auto lines = sys::lines_in(sys::trim(answer));
  if (lines.size() < 3) return {};

  constexpr std::string_view kNobody = "as 0";
  constexpr uid_t kFirstPerson = 1000;
  const std::string user = sys::user_name(geteuid());
  const auto names_user = [&](std::string_view list) {
    return sys::contains(sys::words(list), format("\"{}\"", user));
  };
  const bool is_excluded = lines[0] == kNobody ? user == "root" : names_user(lines[0]);
  const bool is_included = lines[1] == kNobody ? lines[2] == "b true" : names_user(lines[1]);
  return {.kills_sessions = is_included && !is_excluded,
          .removes_shared_memory = lines.size() > 3 && lines[3] == "b true" && geteuid() >= kFirstPerson};
}

const LogindRules& logind_rules() {
  static const LogindRules rules = ask_logind();
  return rules;
}

std::string own_cgroups() { return sys::read_file("/proc/self/cgroup").value_or(""); }

bool would_be_ended() {
  const std::string groups = own_cgroups();
  const bool is_under_users_systemd = sys::has_part(groups, format("/user@{}.service/", geteuid()));
  if (is_under_users_systemd) return true;
  const bool is_in_a_service = sys::has_part(groups, ":/system.slice/");
  if (is_in_a_service || guard::is_sheltered(guard::cgroup_of(getpid()))) return false;
  return logind_rules().kills_sessions;
}

// A session stays open while it has a process, and logind clears up only after the user's last one.
bool would_lose_shared_memory() {
  return !sys::has_part(own_cgroups(), "/session-") && logind_rules().removes_shared_memory;
}

// sshd and pam_krb5 make a cache for each login, and destroy it at its end.
bool ends_at_logout(std::string_view cache) {
  if (cache.starts_with("KEYRING:session")) return true;
  if (sys::has_part(cache, ":/run/user/")) return !is_lingering();
  if (cache.starts_with("FILE:")) cache.remove_prefix(5);
  return sys::base_name(cache).starts_with(format("krb5cc_{}_", geteuid())) &&
         sys::exists(std::string(cache));
}

bool needs_ticket(const std::string& folder) {
  const std::string mounts = sys::read_file("/proc/self/mountinfo").value_or("");
  return std::ranges::any_of(sys::lines_in(mounts), [&](std::string_view line) {
    const auto fields = sys::words(line);
    const bool holds_folder = fields.size() > 4 && (folder + "/").starts_with(format("{}/", fields[4]));
    return holds_folder && (sys::has_part(line, "sec=krb5") || sys::has_part(line, " - afs "));
  });
}

}  // namespace

bool is_lingering() { return sys::exists("/var/lib/systemd/linger/" + sys::user_name(geteuid())); }

std::optional<std::string> linger_if_needed(AtStake at_stake) {
  if (guard::find_stance() != guard::Stance::unguarded) return std::nullopt;
  const bool is_ended = would_be_ended();
  const bool is_in_danger =
      is_ended || (at_stake == AtStake::shared_memory_too && would_lose_shared_memory());
  if (!is_in_danger || is_lingering()) return std::nullopt;

  const char* harm = is_ended ? "end it" : "empty its /dev/shm";
  const std::string user = sys::user_name(geteuid());
  const sys::Errand::Result result =
      sys::Errand({"loginctl", "--no-ask-password", "enable-linger", user}, sys::from_now(30s), 1 << 16)
          .finish();
  if (!is_lingering()) {
    throw sys::Error(
        format("systemd would {} when you log out, and does not let you linger", harm),
        format("{}\nan admin can allow it: loginctl enable-linger {}", sys::trim(result.errors), user));
  }
  return format(
      "you now linger, since systemd would {} when you log out; `loginctl disable-linger` undoes that", harm);
}

bool escape_logout() {
  if (!would_be_ended() || guard::seek_shelter()) return true;
  if (!is_lingering()) return false;
  try {
    guard::start_scope(guard::Manager::user, format("gpuden-detached-{}.scope", getpid()), getpid(), {});
    return true;
  } catch (const sys::Error&) {
    return false;
  }
}

std::optional<std::string> check_kerberos_ticket(const Strings& folders) {
  if (!ends_at_logout(sys::lookup(sys::current_environment(), "KRB5CCNAME").value_or("")))
    return std::nullopt;
  const std::string help =
      format("for one that stays: export KRB5CCNAME=FILE:/tmp/krb5cc_{}; kinit", geteuid());
  for (const std::string& folder : folders) {
    if (needs_ticket(folder))
      throw sys::Error(format("your Kerberos ticket ends when you log out, and {} needs it", folder), help);
  }
  return "your Kerberos ticket ends when you log out; " + help;
}

}  // namespace gpuden::hold
