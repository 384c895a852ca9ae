#pragma once

#include "history/entry.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::history {

// Where gpuden keeps what is the user's. Nothing without a home.
std::optional<std::string> state_folder(const sys::Environment& environment);
// With mode 0700, like the missing ones above it.
void make_own_folder(const std::string& folder);

// Adds the entry to the user's file and to the system log. The problem, if the file could not be written.
std::optional<std::string> record(const Entry& entry, const sys::Environment& environment);

// The file for one host. Nothing without a home.
std::optional<std::string> own_file(const sys::Environment& environment, const std::string& host);
// The user's files: one for each host, since appending over NFS is not atomic.
Strings files_of(uid_t user, const sys::Environment& environment);

}  // namespace gpuden::history
