#pragma once

#include <string>

#include "sys/fd.hpp"

// The folder of --tmp-dir, which outlasts its jobs and may serve several at once.
namespace gpuden::workspace {

// Makes it if need be, and keeps it from being cleaned up. The job must hold the descriptor, if there is one.
sys::Fd enter_lasting_folder(const std::string& path, std::string_view outer_job);

// --private-tmp needs mount points and links in it. They are marked, and the first job that finds no other in
// the folder removes them.
void mark_as_mount_point(const std::string& path);
bool is_mount_point(const std::string& path);

}  // namespace gpuden::workspace
