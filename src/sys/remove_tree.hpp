#pragma once

#include <string>

namespace gpuden::sys {

// Removes a folder of any depth, read-only parts too. It follows no link and enters no mount.
// False if something is left.
bool remove_tree(const std::string& path);

}  // namespace gpuden::sys
