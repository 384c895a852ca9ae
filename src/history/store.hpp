#pragma once

#include "history/entry.hpp"
#include "sys/environment.hpp"

namespace gpuden::history {

// Adds the entry to the user's file and to the system log. The problem, if the file could not be written.
std::optional<std::string> record(const Entry& entry, const sys::Environment& environment);

// The file for one host. Nothing without a home.
std::optional<std::string> own_file(const sys::Environment& environment, const std::string& host);
// The user's files: one for each host, since appending over NFS is not atomic.
std::vector<std::string> own_files(const sys::Environment& environment);

}  // namespace gpuden::history
