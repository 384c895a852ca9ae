#include "admin/restore_all.hpp"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "config/settings.hpp"
#include "sys/errand.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"

namespace gpuden::admin {
namespace {

// A directory service may list nobody, and yet know those who have a home here.
std::map<uid_t, std::string> find_users_with_jobs() {
  std::map<uid_t, std::string> users;
  const auto consider = [&](const passwd* user) {
    if (user == nullptr) return;
    const std::string jobs = format("{}/.local/state/gpuden/jobs-{}", user->pw_dir, user->pw_uid);
    // NFS may keep root out.
    if (sys::exists(jobs) || errno == EACCES) users[user->pw_uid] = user->pw_name;
  };
  while (const passwd* user = getpwent()) consider(user);
  endpwent();
  for (const char* folder : {"/home", "/var/lib/systemd/linger"}) {
    for (const std::string& name : sys::list_directory(folder)) consider(getpwnam(name.c_str()));
  }
  return users;
}

class DrainWhileRestoring {
 public:
  DrainWhileRestoring() {
    umask(S_IWGRP | S_IWOTH);
    sys::make_folder(path_.substr(0, path_.rfind('/')), 0755);
    sys::replace_file(path_, "[[drain]]\nnote = \"jobs are being restored\"\n");
  }
  DrainWhileRestoring(const DrainWhileRestoring&) = delete;
  DrainWhileRestoring& operator=(const DrainWhileRestoring&) = delete;
  ~DrainWhileRestoring() { unlink(path_.c_str()); }

 private:
  std::string path_ = config::kDrainWhileRestoring;
};

}  // namespace

bool restore_all_users(const run::Listener& listener) {
  if (geteuid() != 0) throw sys::Error("only root can restore all users' jobs");
  const auto users = find_users_with_jobs();
  const std::string program = sys::read_link("/proc/self/exe").value_or("gpuden");
  const std::string command = format("exec '{}' restore", sys::replace_all(program, "'", R"('\'')"));
  const DrainWhileRestoring drain;
  bool is_done = true;
  for (const auto& [uid, name] : users) {
    const sys::Errand::Result result =
        sys::Errand({"runuser", "--login", "--command", command, "--", name}, sys::from_now(2min), 1 << 20)
            .finish();
    for (const auto line : sys::lines_in(sys::trim(result.errors)))
      listener.notice(format("{}: {}", name, line));
    if (result.end == sys::Errand::End::exited && result.exit_code == 0) continue;
    listener.notice(format("{}: their next gpuden command will try again", name));
    is_done = false;
  }
  return is_done;
}

}  // namespace gpuden::admin
