#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "config/units.hpp"
#include "grant/scope.hpp"
#include "sys/clock.hpp"

// What a job tells everyone about itself. Another user's record is a claim, never a proof.
namespace gpuden::ledger {

constexpr std::size_t kLongestNote = 200;

// What stays the same from a job's arrival to its end.
struct JobInfo {
  std::string id;
  grant::Scope gpu_scope;
  grant::Scope cpu_scope;
  std::optional<uid_t> user;  // release 0.2 does not say
  bool is_reservation = false;
  std::optional<sys::Duration> time_limit;  // a reservation always has one
  std::optional<config::Bytes> share;       // of its one GPU's memory, in whole MiB
  std::string batch_key;                    // of the scheduler's job that it runs in
  std::string program;
  std::string note;

  bool operator==(const JobInfo&) const = default;
};

struct WantedGpu {
  std::string key;
  int model = 0;                          // the job takes GPUs of one model
  std::optional<config::Bytes> capacity;  // what sharers may declare on it

  bool operator==(const WantedGpu&) const = default;
};

// It waits for `gpu_count` of `gpus`, and `cpu_count` of `cpus`.
struct WaitingJob {
  JobInfo info;
  sys::Time ticket;
  std::vector<WantedGpu> gpus;
  int gpu_count = 0;
  std::vector<int> cpus;
  int cpu_count = 0;
  config::QueueOrder order = config::QueueOrder::arrival;
  bool may_use_reservations = false;
  bool is_under_limit = false;  // of max_gpus_per_user

  bool operator==(const WaitingJob&) const = default;
};

struct RunningJob {
  JobInfo info;
  sys::Time start;
  std::vector<std::string> gpus;
  std::vector<std::string> reserved_keys;  // by which it has those of its GPUs that are in a reservation
  std::vector<int> cpus;
  int threads = 0;

  // The key by which it has one of its GPUs.
  [[nodiscard]] std::string key_of(const std::string& gpu) const;
  [[nodiscard]] sys::Deadline end() const;
};

std::string new_job_id();

// The text has no spaces or control characters. The id and the state travel beside it.
std::string encode(const WaitingJob& job);
std::string encode(const RunningJob& job);
// These skip fields that they do not know or cannot read: a later release's record is still a record.
WaitingJob decode_waiting(std::string id, std::string_view text);
RunningJob decode_running(std::string id, std::string_view text);

}  // namespace gpuden::ledger
