#include "launch/ssh_config.hpp"

#include <glob.h>
#include <sys/stat.h>

#include <set>

#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

Strings expand(const std::string& pattern) {
  glob_t found{};
  Strings paths;
  if (glob(pattern.c_str(), GLOB_TILDE, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

Strings included_files(std::string_view text, const std::string& folder) {
  Strings paths;
  for (const auto raw : sys::lines_in(text)) {
    if (sys::lower(sys::trim(raw).substr(0, 7)) != "include") continue;
    std::string line(sys::trim(raw).substr(7));
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '='; });
    for (const auto pattern : sys::words(line)) {
      const bool anchored = pattern.starts_with('/') || pattern.starts_with('~');
      sys::append(paths, expand((anchored ? "" : folder) + std::string(pattern)));
    }
  }
  return paths;
}

// Follows Include lines from `pending`, whose relative paths start in `folder`.
void collect(Strings pending, const std::string& folder, std::vector<FileCopy>& copies) {
  constexpr std::size_t kMostFiles = 256;
  std::set<std::string> seen;
  while (!pending.empty() && seen.size() < kMostFiles) {
    const std::string path = std::move(pending.back());
    pending.pop_back();
    struct stat status {};
    if (!seen.insert(path).second || stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const auto text = sys::read_file(path);
    if (!text) continue;
    sys::append(pending, included_files(*text, folder));
    if (status.st_uid == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) copies.push_back({path, *text});
  }
}

}  // namespace

std::vector<FileCopy> ssh_files_owned_by_root(const sys::Environment& environment) {
  std::vector<FileCopy> copies;
  // ssh does not check who owns the system's main file.
  collect(included_files(sys::read_file("/etc/ssh/ssh_config").value_or(""), "/etc/ssh/"), "/etc/ssh/",
          copies);
  if (const auto home = sys::lookup_filled(environment, "HOME"))
    collect({*home + "/.ssh/config"}, *home + "/.ssh/", copies);
  return copies;
}

}  // namespace gpuden::launch
