#pragma once

#include <sys/types.h>

#include "config/listed_commands.hpp"
#include "sys/fd.hpp"

namespace gpuden::store {

// Of a sweep's command.
std::string log_path(const std::string& folder, const config::ListedCommand& command);
// For appending. It is made if it is missing.
sys::Fd open_log(const std::string& path, mode_t mode);
// Ends a line that a job has left open, and adds this one. A log that cannot be written stays as it is.
void append_to_log(const std::string& path, std::string_view line);

}  // namespace gpuden::store
