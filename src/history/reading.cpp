#include "history/reading.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/stat.h>

#include "history/store.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

std::size_t read_lines(int file, const std::string& path, std::optional<uid_t> owner,
                       Summariser& summariser) {
  // The clocks of hosts that share a home differ a little.
  const double latest = sys::seconds_since_1970() + 86400;
  std::size_t skipped = 0;
  sys::for_each_line(file, path, [&](std::string_view line) {
    const bool is_journals_own = line.starts_with("-- ");
    if (is_journals_own || sys::trim(line).empty()) return;
    const auto entry = parse_line(line);
    if (entry && entry->started < latest && owner.value_or(entry->uid) == entry->uid) {
      summariser.add(*entry);
    } else {
      ++skipped;
    }
  });
  return skipped;
}

std::map<uid_t, std::string> list_homes() {
  std::map<uid_t, std::string> homes;
  setpwent();
  while (const passwd* account = getpwent()) homes.emplace(account->pw_uid, account->pw_dir);
  endpwent();
  homes.erase(0);  // the caller reads its own
  return homes;
}

}  // namespace

std::size_t read_history(const std::string& path, Summariser& summariser) {
  return read_lines(sys::open_input(path).get(), path, std::nullopt, summariser);
}

std::size_t read_everyones_history(Summariser& summariser) {
  std::size_t skipped = 0;
  for (const auto& [user, home] : list_homes()) {
    for (const auto& path : files_of(user, {{"HOME", home}})) {
      const sys::Fd file = sys::open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
      struct stat status {};
      const bool is_users_file =
          file && fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == user;
      if (is_users_file) skipped += read_lines(file.get(), path, user, summariser);
    }
  }
  return skipped;
}

}  // namespace gpuden::history
