#pragma once

#include <cstdint>
#include <string>

namespace gpuden::sys {

struct Removal {
  bool is_complete = false;
  std::uint64_t bytes = 0;  // of the files that are gone
};

// Removes a folder of any depth, read-only parts too. It follows no link and enters no mount.
Removal remove_tree(const std::string& path);

}  // namespace gpuden::sys
