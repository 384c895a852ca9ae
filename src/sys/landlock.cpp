#include "sys/landlock.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {
namespace {

// Declared here, since old systems' headers lack them. The numbers are the same on every architecture.
constexpr long kCreateRuleset = 444;
constexpr long kAddRule = 445;
constexpr long kRestrictSelf = 446;
constexpr unsigned kAskForVersion = 1;
constexpr int kRuleForPath = 1;

constexpr std::uint64_t kWriteFile = 1 << 1;
constexpr std::uint64_t kReadFile = 1 << 2;
constexpr std::uint64_t kMoveBetweenFolders = 1 << 13;  // any ruleset forbids it, unless it is granted
constexpr std::uint64_t kOnFiles = kReadFile | kWriteFile;
constexpr std::uint64_t kOnFolders = kOnFiles | kMoveBetweenFolders;

struct [[gnu::packed]] PathRule {
  std::uint64_t access;
  std::int32_t file;
};

// O_PATH asks no file server and starts no device. What cannot be reached needs no rule.
void allow(const Fd& ruleset, const std::string& path, std::uint64_t access) {
  const Fd file = open_file(path, O_PATH | O_NOFOLLOW);
  if (!file && (errno == EMFILE || errno == ENFILE)) throw_errno("open " + path);
  if (!file) return;
  const PathRule rule{access, file.get()};
  checked(syscall(kAddRule, ruleset.get(), kRuleForPath, &rule, 0), "add a Landlock rule for " + path);
}

// Landlock only allows, so a file is closed by allowing each neighbour of it and of the folders above it.
void allow_all_but(const Fd& ruleset, const std::string& folder, const Strings& closed) {
  const auto entries = read_directory(AT_FDCWD, folder);
  if (entries.empty()) throw Error("cannot list " + folder);
  for (const DirectoryEntry& entry : entries) {
    const std::string path = folder + entry.name;
    if (entry.type == DT_LNK || contains(closed, path)) continue;
    const auto is_inside = [&](const std::string& each) { return each.starts_with(path + "/"); };
    if (std::ranges::any_of(closed, is_inside)) {
      allow_all_but(ruleset, path + "/", closed);
    } else {
      allow(ruleset, path, entry.type == DT_DIR ? kOnFolders : kOnFiles);
    }
  }
}

}  // namespace

int landlock_abi() {
  return std::max(static_cast<int>(syscall(kCreateRuleset, nullptr, 0, kAskForVersion)), 0);
}

void close_with_landlock(const Strings& paths) {
  const std::uint64_t handled = kOnFolders;
  const Fd ruleset(
      static_cast<int>(checked(syscall(kCreateRuleset, &handled, sizeof handled, 0), "use Landlock")));
  allow_all_but(ruleset, "/", paths);
  checked(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  checked(syscall(kRestrictSelf, ruleset.get(), 0), "enter Landlock");
}

bool may_be_under_landlock() { return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 && landlock_abi() > 0; }

bool is_refused_by_landlock(const std::string& path) {
  const int mode = access(path.c_str(), W_OK) == 0 ? O_RDWR : O_RDONLY;
  const Fd file = open_file(path, mode | O_NONBLOCK | O_NOCTTY);
  return !file && errno == EACCES;
}

}  // namespace gpuden::sys
