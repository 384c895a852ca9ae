#pragma once

#include <optional>

#include "sys/environment.hpp"
#include "sys/text.hpp"

// Running a shell script from a copy, so that it is what was submitted and yet finds its own folder.
namespace gpuden::launch {

struct NamedScript {
  std::size_t word = 0;  // of the command
  std::string path;
};

// As in `./job.sh`, `bash -e job.sh` and `timeout 1h ./job.sh`. The system's own scripts do not count.
std::optional<NamedScript> find_named_script(const Strings& command, const sys::Environment& environment);
// Its text, for the copy. Throws if it cannot be read.
std::string copy_script(const std::string& path);
// The command with the copy in the script's place. $0 is still the script.
Strings run_from_copy(const Strings& command, const NamedScript& script, const std::string& copy);

// A plainer form of that, in which to look for what the script needs.
Strings name_copy(Strings command, const NamedScript& script, const std::string& copy);

// Bash has no BASH_SOURCE for text that it evaluates. This has $0 stand in for it.
std::string supply_bash_source(std::string_view script);

}  // namespace gpuden::launch
