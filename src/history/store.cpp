#include "history/store.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

// Not syslog(3), which waits for a log that is stuck.
void tell_system_log(const std::string& line) {
  const sys::Fd log(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "/dev/log"};
  const std::string message = "<14>gpuden: " + line;  // user.info
  sendto(log.get(), message.data(), message.size(), MSG_NOSIGNAL, reinterpret_cast<const sockaddr*>(&address),
         sizeof address);
}

void append(const std::string& path, const std::string& line) {
  const std::string folder = path.substr(0, path.rfind('/'));
  const auto open_file = [&] {
    return sys::open_file(path, O_RDWR | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY, 0600);
  };
  sys::Fd file = open_file();
  if (!file && errno == ENOENT) {
    make_own_folder(folder);
    file = open_file();
  }
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) sys::throw_errno("write " + path);
  if (!S_ISREG(status.st_mode)) return;  // a link to /dev/null keeps no history
  if (!sys::append_line(file.get(), line)) sys::throw_errno("write " + path);
}

}  // namespace

std::optional<std::string> state_folder(const sys::Environment& environment) {
  if (const auto state = sys::lookup_filled(environment, "XDG_STATE_HOME"); state && state->starts_with('/'))
    return *state + "/gpuden";
  const auto home = sys::lookup_filled(environment, "HOME");
  return home && home->starts_with('/') ? std::optional(*home + "/.local/state/gpuden") : std::nullopt;
}

void make_own_folder(const std::string& folder) {
  // Under sudo, HOME may still be the user's, who would then be locked out of the folders.
  std::string above = folder;
  struct stat status {};
  while (stat((above + "/").c_str(), &status) != 0 && !above.empty()) above.erase(above.rfind('/'));
  if (geteuid() == 0 && status.st_uid != 0) throw sys::Error(above + " is another user's");
  sys::make_folder(folder, S_IRWXU);
}

std::optional<std::string> own_file(const sys::Environment& environment, const std::string& host) {
  const auto folder = state_folder(environment);
  if (!folder) return std::nullopt;
  return format("{}/history-{}-{}.jsonl", *folder, sys::replace_all(host, "/", "_"), geteuid());
}

std::optional<std::string> record(const Entry& entry, const sys::Environment& environment) {
  const std::string line = to_line(entry);
  tell_system_log(line);
  const auto path = own_file(environment, entry.host);
  if (!path) return "HOME is not set";
  try {
    append(*path, line);
    return std::nullopt;
  } catch (const sys::Error& error) {
    return error.what();
  }
}

Strings files_of(uid_t user, const sys::Environment& environment) {
  const std::string folder = state_folder(environment).value_or("");
  Strings files;
  for (const auto& name : sys::list_directory(folder)) {
    if (name.starts_with("history-") && name.ends_with(format("-{}.jsonl", user)))
      files.push_back(format("{}/{}", folder, name));
  }
  return files;
}

}  // namespace gpuden::history
