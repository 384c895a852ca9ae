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
  int retries = 0;
  std::optional<std::string> on_end;
};

struct Description {
  std::string id;
  std::string host;
  std::int64_t submitted = 0;  // microseconds since 1970
  Extras extras;
  plan::Options options;
  Strings command;
  std::optional<SweepSource> sweep;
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
