#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace gpuden::history {

// A finished job or reservation. docs/admin.md has the format.
struct Entry {
  std::string id;
  std::string host;
  uid_t uid = 0;
  bool reservation = false;
  double started = 0;  // seconds since 1970
  double waited = 0;
  double ran = 0;
  std::vector<int> gpus;
  double fraction = 1;  // of its GPU's memory, for a sharer
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::string program;
  std::string note;
  double watched = 0;  // how long the load of its GPUs was known
  double idle = 0;     // for how much of that they had none, on average
  int host_gpus = 0;   // how many the host had; 0 if that is unknown

  [[nodiscard]] bool failed() const { return signal || exit_code.value_or(0) != 0; }
};

constexpr std::size_t kMostGpus = 4096;
constexpr std::size_t kLongestLine = 1 << 16;

std::string to_line(const Entry& entry);

// Nothing for a torn line or one of a later version. What a system log has put before the entry is skipped.
std::optional<Entry> parse_line(std::string_view line);

}  // namespace gpuden::history
