#include "site/guard.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "guard/protocol.hpp"
#include "plan/need.hpp"
#include "site/guard_units.hpp"
#include "sys/errand.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::site {
namespace {

constexpr std::string_view kUnitFolder = "/etc/systemd/system/";

uid_t read_first_user() {
  const std::string settings = sys::read_file("/etc/login.defs").value_or("");
  for (const auto line : sys::lines_in(settings)) {
    const auto words = sys::words(line);
    if (words.size() >= 2 && words[0] == "UID_MIN")
      return std::max(sys::to_number<uid_t>(words[1]).value_or(1000), 1U);
  }
  return 1000;
}

std::vector<uid_t> list_uids(const Strings& names) {
  std::vector<uid_t> uids;
  for (const std::string& name : names) {
    if (const passwd* account = getpwnam(name.c_str())) uids.push_back(account->pw_uid);
  }
  return uids;
}

// A directory service may not list its users, so those who can start work without a login are added by name.
std::vector<uid_t> list_people_among_dynamic_users() {
  std::vector<uid_t> uids;
  for (const char* spool : {"/var/spool/cron", "/var/spool/cron/crontabs"}) {
    for (const uid_t uid : list_uids(sys::list_directory(spool))) uids.push_back(uid);
  }
  setpwent();
  while (const passwd* account = getpwent()) uids.push_back(account->pw_uid);
  endpwent();
  std::erase_if(uids, [](uid_t uid) {
    const bool is_in_range = uid >= guard::kFirstDynamicUser && uid <= guard::kLastDynamicUser;
    return !is_in_range || sys::exists(format("/run/systemd/dynamic-uid/{}", uid));
  });
  return uids;
}

// Until the display manager has started, only the firmware's choice of GPU shows where the desktop will be.
bool is_desktops(host::Machine& machine, const host::Gpu& gpu) {
  const bool has_desktop = sys::exists(format("{}display-manager.service", kUnitFolder));
  return gpu.integrated || gpu.display == true ||
         (has_desktop && machine.read(gpu.sysfs_folder() + "/boot_vga") == "1\n");
}

std::vector<guard::Device> list_devices(const host::Gpu& gpu) {
  Strings nodes = gpu.parent ? gpu.parent->access_nodes : Strings();
  if (gpu.node) nodes.push_back(*gpu.node);
  std::vector<guard::Device> devices;
  for (const std::string& node : nodes) {
    struct stat status {};
    if (stat(node.c_str(), &status) == 0 && S_ISCHR(status.st_mode))
      devices.push_back(guard::to_device(major(status.st_rdev), minor(status.st_rdev)));
  }
  return devices;
}

void run(const Strings& command) {
  const auto result = sys::Errand(command, sys::from_now(5min), 1 << 20).finish();
  if (result.end != sys::Errand::End::exited || result.exit_code != 0)
    throw sys::Error(format("`{}` has failed", sys::join(command, " ")),
                     result.errors + "`journalctl -u gpuden-guard -u gpuden-lookout` says more");
}

void run_on_units(Strings command) {
  for (const auto& [name, text] : make_guard_units("", "")) {
    if (name != kSessionUnit && sys::exists(format("{}{}", kUnitFolder, name))) command.push_back(name);
  }
  if (command.back().starts_with("gpuden-")) run(command);
}

std::string find_guard_program() {
  const std::string gpuden = sys::absolute_path("/proc/self/exe");
  return sys::absolute_path(gpuden.substr(0, gpuden.rfind('/')) + "/../libexec/gpuden/gpuden-guard");
}

// Root will run it at every boot.
void check_is_roots_alone(const std::string& program) {
  const char* help = "install gpuden from the .deb or the tarball, or with `sudo cmake --install`";
  if (program.find_first_of(" \t\n\"'\\%$") != std::string::npos)
    throw sys::Error(format("a unit file cannot name {}", program), help);
  for (std::string path = program; !path.empty(); path.erase(path.rfind('/'))) {
    struct stat status {};
    if (stat(path.c_str(), &status) != 0) throw sys::Error(format("{} is missing", path), help);
    if (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
      throw sys::Error(format("others than root can change {}", path), help);
  }
}

void check_slurm_is_not_confining() {
  for (const char* path : {"/etc/slurm/cgroup.conf", "/etc/slurm-llnl/cgroup.conf",
                           "/usr/local/etc/cgroup.conf", "/run/slurm/conf/cgroup.conf"}) {
    const std::string settings = sys::lower(sys::read_file(path).value_or(""));
    for (const auto line : sys::lines_in(settings)) {
      const std::string setting =
          sys::replace_all(sys::replace_all(line.substr(0, line.find('#')), " ", ""), "\"", "");
      const auto is_on = [&](std::string_view value) {
        return sys::has_part(setting, format("constraindevices={}", value));
      };
      if (is_on("y") || is_on("t") || is_on("up") || is_on("1"))
        throw sys::Error(format("Slurm confines devices here already, by {}", path),
                         "the guard would only get in its way");
    }
  }
}

guard::Limits make_limits(const config::Settings& settings, uid_t user) {
  const config::UserRule rule = settings.rule_of(user);
  guard::Limits limits;
  if (rule.gpus) limits.gpus = rule.gpus->value;
  if (rule.time) limits.longest_job = rule.time->value;
  // A lease that follows a process is a job to the site's limits, and an opening to the guard.
  if (rule.time) limits.longest_opening = std::max(limits.longest_job, settings.max_reservation);
  return limits;
}

void check_is_root() {
  if (geteuid() != 0) throw sys::Error("only root can do that", "use sudo");
}

}  // namespace

guard::Rules make_guard_rules(host::Machine& machine, const host::Host& host,
                              const config::Settings& settings) {
  guard::Rules rules{.first_user = read_first_user(),
                     .people = list_people_among_dynamic_users(),
                     .video_users = list_uids(settings.video_users),
                     .limits = make_limits(settings, static_cast<uid_t>(-1))};
  for (const auto& [user, rule] : settings.users) rules.own_limits[user] = make_limits(settings, user);
  for (const host::Gpu& gpu : host.gpus) {
    const bool stays_open = plan::find_exclusion(gpu, settings) != nullptr || is_desktops(machine, gpu);
    rules.gpus.push_back({gpu.key(), config::number(gpu.index), !stays_open, list_devices(gpu)});
  }
  return rules;
}

void install_guard() {
  check_is_root();
  check_slurm_is_not_confining();
  if (!sys::exists("/sys/fs/cgroup/cgroup.controllers"))
    throw sys::Error("the guard needs cgroup v2, and this host has v1",
                     "boot with systemd.unified_cgroup_hierarchy=1");
  if (!sys::exists("/run/systemd/system")) throw sys::Error("the guard needs systemd");
  const std::string gpuden = sys::absolute_path("/proc/self/exe");
  const std::string guard = find_guard_program();
  check_is_roots_alone(gpuden);
  check_is_roots_alone(guard);
  const bool was_on = sys::exists(guard::kRulesFile);
  try {
    for (const auto& [name, text] : make_guard_units(gpuden, guard))
      sys::replace_file(format("{}{}", kUnitFolder, name), text);
    sys::replace_file(kSessionPamFile, kSessionPamRules);
    run_on_units({"systemctl", "enable"});
    run({"systemctl", "restart", "gpuden-lookout.service", "gpuden-guard.service"});
  } catch (const sys::Error&) {
    if (!was_on) uninstall_guard();
    throw;
  }
}

// Running jobs keep their scopes until they end, and the history stays.
void uninstall_guard() {
  check_is_root();
  run_on_units({"systemctl", "disable", "--now"});
  run({find_guard_program(), "dismantle"});
  for (const auto& [name, text] : make_guard_units("", "")) unlink(format("{}{}", kUnitFolder, name).c_str());
  for (const char* file : {guard::kRulesFile, kSessionPamFile, kLastGoodSettings}) unlink(file);
  rmdir("/var/lib/gpuden");
  rmdir("/run/gpuden");
  rmdir("/var/log/gpuden");
  run({"systemctl", "daemon-reload"});
}

}  // namespace gpuden::site
