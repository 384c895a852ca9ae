#include "run/lasting.hpp"

#include <pwd.h>
#include <unistd.h>

#include "history/store.hpp"
#include "hold/logout.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/whereabouts.hpp"

namespace gpuden::run {
namespace {

constexpr const char* kUnit = "gpuden-restore.service";

bool has_systems_unit() {
  if (sys::read_link(format("/etc/systemd/system/{}", kUnit)) == "/dev/null") return false;  // it is masked
  return std::ranges::any_of(sys::words("/etc /usr/lib /lib /usr/local/lib"), [](std::string_view root) {
    return sys::exists(format("{}/systemd/system/multi-user.target.wants/{}", root, kUnit));
  });
}

std::string quote_for_systemd(std::string_view text) {
  std::string quoted = sys::replace_all(text, "\\", "\\\\");
  quoted = sys::replace_all(quoted, "\"", "\\\"");
  quoted = sys::replace_all(quoted, "\n", "\\n");
  return format("\"{}\"", sys::replace_all(quoted, "%", "%%"));
}

std::string write_users_unit(const std::string& state_folder) {
  const std::string program = sys::read_link("/proc/self/exe").value_or("gpuden");
  const std::string state_home = state_folder.substr(0, state_folder.rfind('/'));
  return format(
      "# Written by gpuden.\n[Unit]\nDescription=Restore gpuden's jobs and bookings\n\n"
      "[Service]\nType=oneshot\nKillMode=process\nEnvironment={}\nExecStart={} restore\n",
      quote_for_systemd("XDG_STATE_HOME=" + state_home), quote_for_systemd(program));
}

}  // namespace

void install_users_restorer(const Listener& listener) {
  const auto state = history::state_folder(sys::current_environment());
  if (!state || !hold::is_lingering()) return;
  const passwd* user = getpwuid(geteuid());
  if (user == nullptr) return;
  const std::string home = user->pw_dir;
  const bool is_restored_by_system = has_systems_unit() && *state == home + "/.local/state/gpuden";
  if (is_restored_by_system || sys::find_confinement(getpid()).is_passing) return;

  const std::string folder = home + "/.config/systemd/user";
  const std::string path = format("{}/{}", folder, kUnit);
  const std::string unit = write_users_unit(*state);
  if (sys::read_small_file(path) == unit) return;
  try {
    sys::make_folder(folder + "/default.target.wants", 0755);
    sys::replace_file(path, unit);
    const std::string link = format("{}/default.target.wants/{}", folder, kUnit);
    if (symlink(path.c_str(), link.c_str()) != 0 && errno != EEXIST) sys::throw_errno("make " + link);
    listener.notice(format("{} will restore your jobs after a reboot", path));
  } catch (const sys::Error& error) {
    listener.notice(
        format("after a reboot, only your next gpuden command restores your jobs: {}", error.what()));
  }
}

void prepare_job_to_last(const std::string& working_folder, const Listener& listener) {
  if (auto notice = hold::linger_if_needed(hold::AtStake::shared_memory_too))
    listener.notice(std::move(*notice));
  const std::string state = history::state_folder(sys::current_environment()).value_or("");
  if (auto notice = hold::check_kerberos_ticket({working_folder, state})) listener.notice(std::move(*notice));
  install_users_restorer(listener);
}

void prepare_reservation_to_last(const Listener& listener) {
  if (auto notice = hold::linger_if_needed(hold::AtStake::process)) listener.notice(std::move(*notice));
}

}  // namespace gpuden::run
