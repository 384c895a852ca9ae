#pragma once

#include <string>
#include <vector>

#include "sys/environment.hpp"

namespace gpuden::launch {

struct FileCopy {
  std::string path;
  std::string content;
};

// ssh refuses a configuration file that belongs to neither the user nor root, and in a user namespace root's
// files belong to nobody. These are root's files that ssh accepts here and would refuse there.
std::vector<FileCopy> ssh_files_owned_by_root(const sys::Environment& environment);

}  // namespace gpuden::launch
