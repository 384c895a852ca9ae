#include "sys/remove_tree.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "sys/fd.hpp"
#include "sys/files.hpp"

namespace gpuden::sys {
namespace {

// One folder on the way down. Only the deepest is open, so depth costs no descriptors.
struct Level {
  std::string name;
  struct stat identity {};
  std::vector<DirectoryEntry> left;
};

// A mount point answers EBUSY rather than ENOTEMPTY, which also catches bind mounts of the same device.
bool remove_unless_filled(int parent, const std::string& name, Removal& removal) {
  if (unlinkat(parent, name.c_str(), AT_REMOVEDIR) == 0) return true;
  if (errno == ENOTEMPTY || errno == EEXIST) return false;
  struct stat file {};
  fstatat(parent, name.c_str(), &file, AT_SYMLINK_NOFOLLOW);
  if (unlinkat(parent, name.c_str(), 0) == 0 && file.st_nlink == 1) removal.bytes += file.st_size;
  return true;
}

void descend(Fd& current, int parent, const std::string& name, std::vector<Level>& levels) {
  Fd folder(openat(parent, name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  Level level{.name = name};
  if (!folder || fstat(folder.get(), &level.identity) != 0) return;
  if ((level.identity.st_mode & S_IRWXU) != S_IRWXU) {
    // Through the descriptor, because the name could have become a link by now.
    if (chmod(("/proc/self/fd/" + std::to_string(folder.get())).c_str(), S_IRWXU) != 0) return;
  }
  level.left = read_directory(folder.get());
  levels.push_back(std::move(level));
  current = std::move(folder);
}

// False if the folder was moved meanwhile, so that ".." leads somewhere else.
bool ascend(Fd& current, const Level& expected) {
  current = Fd(openat(current.get(), "..", O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat found {};
  return current && fstat(current.get(), &found) == 0 && found.st_dev == expected.identity.st_dev &&
         found.st_ino == expected.identity.st_ino;
}

}  // namespace

Removal remove_tree(const std::string& path) {
  Removal removal;
  std::vector<Level> levels;
  Fd current;
  if (!remove_unless_filled(AT_FDCWD, path, removal)) descend(current, AT_FDCWD, path, levels);
  while (!levels.empty()) {
    if (auto& left = levels.back().left; !left.empty()) {
      const std::string name = std::move(left.back().name);
      left.pop_back();
      if (!remove_unless_filled(current.get(), name, removal)) descend(current, current.get(), name, levels);
      continue;
    }
    const std::string emptied = std::move(levels.back().name);
    levels.pop_back();
    if (!levels.empty() && !ascend(current, levels.back())) return removal;
    unlinkat(levels.empty() ? AT_FDCWD : current.get(), emptied.c_str(), AT_REMOVEDIR);
  }
  removal.is_complete = !exists(path);
  return removal;
}

}  // namespace gpuden::sys
