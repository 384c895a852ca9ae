#pragma once

#include <sys/types.h>

#include <optional>
#include <string_view>

namespace gpuden::sys {

// Who made the listening Unix socket with this address, asked of the kernel as `ss` does. Nothing before
// Linux 5.3.
std::optional<uid_t> find_listeners_user(std::string_view address);

}  // namespace gpuden::sys
