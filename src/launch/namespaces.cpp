#include "launch/namespaces.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include "ledger/find.hpp"
#include "sys/child.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/landlock.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

using sys::checked;

bool is_in_a_job_under_landlock() {
  if (std::getenv("GPUDEN_JOB") == nullptr || !sys::may_be_under_landlock()) return false;
  // Landlock keeps a process from looking into those outside, such as its keeper.
  const auto is_closed_keeper = [](const sys::Process& process) {
    return ledger::is_keeper(process) && !sys::read_link(sys::process_folder(process.pid) + "/cwd");
  };
  return std::ranges::any_of(sys::ancestors(), is_closed_keeper);
}

std::string likely_cause(int error) {
  const auto setting = [](const char* path) {
    return std::string(sys::trim(sys::read_file(path).value_or("")));
  };
  if (error == ENOSPC) return "user.max_user_namespaces is used up or 0";
  if (is_in_a_job_under_landlock())
    return "the outer job's fence allows no mounts; give that job --fence namespaces";
  if (geteuid() == 0) return "root lacks CAP_SYS_ADMIN here, as in most containers";
  if (setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1")
    return "AppArmor restricts them";
  if (setting("/proc/sys/kernel/unprivileged_userns_clone") == "0")
    return "kernel.unprivileged_userns_clone is 0";
  return std::strerror(error);
}

void enter_namespaces() {
  const uid_t uid = geteuid();
  const gid_t gid = getegid();
  try {
    checked(unshare(uid == 0 ? CLONE_NEWNS : CLONE_NEWNS | CLONE_NEWUSER), "unshare");
    if (uid != 0) {
      if (sys::exists("/proc/self/setgroups")) sys::write_file("/proc/self/setgroups", "deny");
      sys::write_file("/proc/self/uid_map", format("{0} {0} 1", uid));
      sys::write_file("/proc/self/gid_map", format("{0} {0} 1", gid));
    }
    // Slave, not private: home folders that the automounter adds later must still appear.
    checked(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "detach the mounts");
  } catch (const sys::Error&) {
    throw sys::Error(format("namespaces are refused ({})", likely_cause(errno)));
  }
}

}  // namespace

Namespaces::Namespaces(const sys::Environment& caller) {
  // Read first, while root's files are still seen to be root's.
  if (geteuid() != 0) ssh_files_ = ssh_files_owned_by_root(caller);
  enter_namespaces();
}

void Namespaces::adopt_ssh_files(const std::string& folder) {
  const std::string copy = format("{}/.gpuden-ssh-{}", folder, getpid());
  for (const auto& [path, content] : std::exchange(ssh_files_, {})) {
    sys::write_file(copy, content);
    bind_mount(copy, path);
    unlink(copy.c_str());
  }
}

void bind_mount(const std::string& source, const std::string& target) {
  if (mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) != 0)
    sys::throw_errno("mount " + target);
}

std::optional<std::string> try_in_child(const std::function<void()>& step) {
  const auto attempt = [&]() -> std::string {
    try {
      step();
      return "";
    } catch (const sys::Error& error) {
      return error.what();
    }
  };
  const std::string failure = sys::ask_child(attempt, 5s).value_or("the attempt crashed or hung");
  return failure.empty() ? std::nullopt : std::optional(failure);
}

}  // namespace gpuden::launch
