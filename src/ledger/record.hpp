#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/units.hpp"
#include "sys/clock.hpp"

namespace gpuden::ledger {

constexpr std::size_t kLongestNote = 200;

// What a job tells everyone about itself. Another user's record is a claim, never a proof.
struct Record {
  std::string id;
  bool running = false;
  sys::Time since;  // of a waiting job, its ticket
  std::string gpu_scope;
  std::string cpu_scope;
  // A running job holds all of these. A waiting job wants a count of them.
  std::vector<std::string> gpus;
  std::vector<int> cpus;
  int gpu_count = 0;
  int cpu_count = 0;
  int threads = 0;
  std::optional<config::Bytes> share;         // of its one GPU's memory, in whole MiB
  std::optional<sys::Duration> reserved_for;  // it is a reservation of this length
  std::vector<std::string> borrowed;          // the reserved keys by which a running job has some of its GPUs
  std::optional<uid_t> limited_user;          // of a waiting job that max_gpus_per_user applies to
  std::string batch_key;                      // of the scheduler's job that it runs in
  std::string program;
  std::string note;
};

std::string new_job_id();
bool is_job_id(std::string_view text);
// Whether the scope is that of the GPUs which a scheduler gave one job.
inline bool is_grant_scope(std::string_view scope) { return scope.starts_with("grant-"); }
// The key by which a running job has one of its GPUs.
std::string key_of(const Record& record, const std::string& gpu);

bool comes_before(const Record& left, const Record& right);

// The text has no spaces or control characters. The id and the state travel beside it.
std::string encode(const Record& record);
// Skips fields that it does not know or cannot read: a later release's record is still a record.
Record decode(std::string_view text);

}  // namespace gpuden::ledger
