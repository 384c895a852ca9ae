#include "sys/files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>
#include <memory>

#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {
namespace {

constexpr std::size_t kLargestFile = 1 << 20;

// Appends what one read gives, and returns its size.
ssize_t read_more(int fd, std::string& text) {
  std::array<char, 4096> buffer;
  const auto size = TEMP_FAILURE_RETRY(read(fd, buffer.data(), buffer.size()));
  if (size > 0) text.append(buffer.data(), size);
  return size;
}

// To take such a file for absent would lose a GPU, a grant or a rule without a word.
void throw_if_exhausted(const std::string& path) {
  if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) throw_errno("read " + path);
}

// O_NONBLOCK keeps a FIFO from hanging the open.
Fd open_to_read(const std::string& path) {
  Fd file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file) throw_if_exhausted(path);
  return file;
}

// Its writer may have been started just after us.
bool gets_a_writer(int fifo) {
  if (await_readable(fifo, from_now(2s))) return true;
  const Pipe copy = make_pipe();
  return tee(fifo, copy.write.get(), 1, SPLICE_F_NONBLOCK) != 0;
}

std::string read_text(int fd, const std::string& path, std::size_t limit) {
  auto text = read_all(fd, limit);
  if (!text && errno == EFBIG)
    throw Error(path + " is larger than the limit of " + std::to_string(limit >> 20) + " MiB");
  if (!text) throw_errno("read " + path);
  if (text->starts_with("\xff\xfe") || text->starts_with("\xfe\xff") ||
      text->find('\0') != std::string::npos) {
    throw Error(path + " is UTF-16 or binary", "save it as UTF-8 text");
  }
  if (text->starts_with("\xef\xbb\xbf")) text->erase(0, 3);
  return std::move(*text);
}

struct DirectoryCloser {
  void operator()(DIR* directory) const { closedir(directory); }
};

}  // namespace

std::optional<std::string> read_all(int fd, std::size_t limit) {
  std::string text;
  while (text.size() <= limit) {
    const auto size = read_more(fd, text);
    if (size < 0) return std::nullopt;
    if (size == 0) return text;
  }
  errno = EFBIG;
  return std::nullopt;
}

std::optional<std::string> read_value(const std::string& path) {
  const Fd file = open_to_read(path);
  std::string text;
  return file && read_more(file.get(), text) >= 0 ? std::optional(std::move(text)) : std::nullopt;
}

std::optional<std::string> read_file(const std::string& path) {
  const Fd file = open_to_read(path);
  return file ? read_all(file.get(), 16 * kLargestFile) : std::nullopt;
}

std::optional<std::string> read_user_file(const std::string& path, std::size_t limit) {
  const Fd file = open_to_read(path);
  struct stat status {};
  if (!file) {
    const int reason = errno;
    if (reason == ENOENT) return std::nullopt;
    // A folder that cannot be entered, such as another user's home after `su`, has no file of ours.
    if (stat(path.c_str(), &status) != 0) return std::nullopt;
    throw_errno("read " + path, reason);
  }
  checked(fstat(file.get(), &status), "inspect " + path);
  if (read_link(path) == "/dev/null") return "";
  if (!S_ISREG(status.st_mode)) throw Error(path + " is not a regular file");
  return read_text(file.get(), path, limit);
}

std::optional<double> time_of_change(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return static_cast<double>(status.st_mtim.tv_sec) + static_cast<double>(status.st_mtim.tv_nsec) / 1e9;
}

std::string read_small_file(const std::string& path) {
  constexpr off_t kLargest = 256 << 10;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargest) return "";
  return read_file(path).value_or("");
}

std::string read_user_list(const std::string& path) {
  return read_text(open_input(path).get(), path == "-" ? "standard input" : path, 16 * kLargestFile);
}

Fd open_input(const std::string& path) {
  Fd file = path == "-" ? Fd(fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)) : open_to_read(path);
  if (!file) throw_errno("read " + path);
  struct stat status {};
  checked(fstat(file.get(), &status), "inspect " + path);
  const bool is_endless =
      S_ISCHR(status.st_mode) && isatty(file.get()) == 0 && status.st_rdev != makedev(1, 3);  // /dev/null
  if (is_endless || S_ISDIR(status.st_mode)) throw Error(path + " is not a file or a pipe");
  if (path == "-") return file;
  if (S_ISFIFO(status.st_mode) && !gets_a_writer(file.get()))
    throw Error(path + " is a pipe that nothing writes to");
  fcntl(file.get(), F_SETFL, 0);
  return file;
}

void for_each_line(const std::string& path, const std::function<void(std::string_view)>& visit) {
  const Fd file = open_to_read(path);
  if (!file) throw_errno("read " + path);
  for_each_line(file.get(), path, visit);
}

void for_each_line(int fd, const std::string& path, const std::function<void(std::string_view)>& visit) {
  const std::string action = "read " + path;
  std::string pending;
  for (std::size_t searched = 0; checked(read_more(fd, pending), action) > 0; searched = pending.size()) {
    std::size_t start = 0;
    for (std::size_t end = 0; (end = pending.find('\n', std::max(start, searched))) != std::string::npos;
         start = end + 1) {
      visit(std::string_view(pending).substr(start, end - start));
    }
    pending.erase(0, start);
    if (pending.size() > 16 * kLargestFile) throw Error(path + " has a line longer than the limit of 16 MiB");
  }
  if (!pending.empty()) visit(pending);
}

bool append_line(int file, std::string_view line) {
  struct stat status {};
  char last = '\n';
  const bool is_torn = fstat(file, &status) == 0 && status.st_size > 0 &&
                       pread(file, &last, 1, status.st_size - 1) == 1 && last != '\n';
  return write_all(file, std::string(is_torn ? "\n" : "").append(line) + "\n");
}

void write_file(const std::string& path, std::string_view content) {
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
  if (!file || !write_all(file.get(), content)) throw_errno("write " + path);
}

void replace_file(const std::string& path, std::string_view content, mode_t mode) {
  std::string draft = path + ".XXXXXX";
  const Fd file(checked(mkostemp(draft.data(), O_CLOEXEC), "write " + path));
  const bool is_written =
      write_all(file.get(), content) && fchmod(file.get(), mode) == 0 && fsync(file.get()) == 0;
  if (is_written && rename(draft.c_str(), path.c_str()) == 0) return;
  const int reason = errno;
  unlink(draft.c_str());
  throw_errno("write " + path, reason);
}

std::optional<std::string> read_link(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const auto size = readlink(path.c_str(), target.data(), target.size());
  if (size < 0) return std::nullopt;
  return std::string(target.data(), size);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::vector<DirectoryEntry> read_directory(int base, const std::string& path) {
  std::vector<DirectoryEntry> entries;
  const int fd = openat(base, path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (fd < 0) throw_if_exhausted(path);
  const std::unique_ptr<DIR, DirectoryCloser> directory(fd < 0 ? nullptr : fdopendir(fd));
  if (!directory) return entries;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    struct stat status {};
    const bool ask =
        entry->d_type == DT_UNKNOWN && fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    entries.push_back(
        {std::string(name), ask ? static_cast<unsigned char>(IFTODT(status.st_mode)) : entry->d_type});
  }
  return entries;
}

Strings list_directory(const std::string& path) {
  Strings names;
  for (auto& entry : read_directory(AT_FDCWD, path)) names.push_back(std::move(entry.name));
  return names;
}

std::string absolute_path(const std::string& path) {
  try {
    const auto whole = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
    return whole.has_filename() ? whole : whole.parent_path();
  } catch (const std::filesystem::filesystem_error& error) {
    throw_errno("find " + (path == "." ? "the working folder" : path), error.code().value());
  }
}

void make_folder(const std::string& path, mode_t mode) {
  for (std::size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    const std::string folder = path.substr(0, end);
    if (exists(folder)) continue;
    const mode_t callers = umask(0);
    const int result = mkdir(folder.c_str(), mode & (S_IRWXU | ~callers));
    umask(callers);
    if (result != 0 && errno != EEXIST) throw_errno("make the folder " + folder);
  }
}

}  // namespace gpuden::sys
