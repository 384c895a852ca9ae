#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace gpuden::sys {

// Reads to the end. Nothing, with errno set, on failure; EFBIG beyond `limit` bytes.
std::optional<std::string> read_all(int fd, std::size_t limit);
// For the kernel's files, where absent and unreadable both mean unknown.
std::optional<std::string> read_file(const std::string& path);
// The same in one read, for those that the kernel makes whole and under 4 KiB.
std::optional<std::string> read_value(const std::string& path);
// Empty unless it is a small regular file: reading a pipe would take someone's input.
std::string read_small_file(const std::string& path);
// For files that people write: nothing if absent, and an error for anything but a small, readable file.
std::optional<std::string> read_user_file(const std::string& path, std::size_t limit = 1 << 20);
// The same for a list, which may also be a pipe, or "-" for standard input.
std::string read_user_list(const std::string& path);

// A file, a pipe, or "-" for standard input. Throws for a device, or a FIFO that gets no writer.
Fd open_input(const std::string& path);

// Calls `visit` for each line without holding the file in memory. Throws at a line of over 16 MiB.
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& visit);
void for_each_line(int fd, const std::string& path, const std::function<void(std::string_view)>& visit);

// For a file that is open to read and to append. A torn last line is ended first, so that it spoils no other.
bool append_line(int file, std::string_view line);

void write_file(const std::string& path, std::string_view content);
// Readers see the old content or the new, after a power cut too.
void replace_file(const std::string& path, std::string_view content, mode_t mode = 0644);
std::optional<std::string> read_link(const std::string& path);
bool exists(const std::string& path);
// In seconds since 1970. Nothing if it does not exist.
std::optional<double> time_of_change(const std::string& path);

struct DirectoryEntry {
  std::string name;
  unsigned char type;  // DT_DIR, DT_LNK and so on
};
std::vector<DirectoryEntry> read_directory(int base, const std::string& path = ".");
// Empty if the folder cannot be read.
Strings list_directory(const std::string& path);

// With links resolved, as far as it exists.
std::string absolute_path(const std::string& path);
// Makes it and the missing ones above it, with this mode less the umask's bits for group and others.
void make_folder(const std::string& path, mode_t mode);

}  // namespace gpuden::sys
