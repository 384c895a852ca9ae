#pragma once

#include <sys/types.h>

#include "plan/options.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

// A submitted job as its user gave it. It is written once. docs/submitted.md has the format.
namespace gpuden::store {

// What `each --detach` has beside its commands.
struct SweepSource {
  std::string name;                     // the commands' $0
  std::optional<std::string> file;      // none for a pipe
  std::optional<std::string> logs;      // unless they are in the job's folder
  std::optional<std::string> checksum;  // of the stored commands; version 1 has none
};

// What `submit` has beyond `run`.
struct Extras {
  std::optional<std::string> name;
  Strings after;
  Strings after_any;
  int retries = 0;
  bool resumable = false;
  std::optional<int> most_at_once;  // of a sweep's commands
  std::optional<std::string> on_end;

  [[nodiscard]] Strings prerequisites() const {
    Strings all = after;
    sys::append(all, after_any);
    return all;
  }
};

// The shell script that the command names, of which the job's folder has a copy.
struct KeptScript {
  std::string path;
  int word = 0;  // of the command
  std::string checksum;
};

// A booking is described as a job without a command.
struct BookedTime {
  std::int64_t start = 0;  // seconds since 1970
  std::string boot;        // in which it was last posted
};

struct Description {
  std::string id;
  std::string host;
  std::int64_t submitted = 0;  // microseconds since 1970
  Extras extras;
  plan::Options options;
  Strings command;
  std::optional<SweepSource> sweep;
  std::optional<KeptScript> script;
  std::optional<std::string> input;  // its checksum
  std::optional<BookedTime> booked;
  std::optional<std::string> sandbox;  // the name of its confinement
  bool is_nested = false;              // it was submitted inside another job, or a scheduler's
  std::string folder;
  mode_t umask = 0;
  sys::Environment environment;
};

std::string encode(const Description& description);

constexpr const char* kDamagedDescription = "its description is damaged";

enum class Reading { whole, without_environment };
// Throws for a damaged one, and for a later version.
Description decode(std::string_view text, Reading reading);

}  // namespace gpuden::store
