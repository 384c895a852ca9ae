#pragma once

#include <string>

#include "sys/text.hpp"

// Linux's Landlock, with which a process gives up access for itself and all that it starts.
namespace gpuden::sys {

// 0 without it.
int landlock_abi();

// Keeps these files from being opened, and leaves all others as they are. It needs ABI 2. Setuid programs
// then have no power, and nothing can be mounted.
void close_with_landlock(const Strings& paths);

// False is certain, but for root's own use of it.
bool may_be_under_landlock();
// For a file that its mode lets us read. It opens the file.
bool is_refused_by_landlock(const std::string& path);

}  // namespace gpuden::sys
