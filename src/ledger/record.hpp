#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.hpp"
#include "config/terms.hpp"
#include "config/units.hpp"
#include "grant/pool.hpp"
#include "sys/clock.hpp"
#include "sys/text.hpp"

// What a job tells everyone about itself. Another user's record is a claim, never a proof.
namespace gpuden::ledger {

constexpr std::size_t kLongestNote = 200;

// One command of a sweep.
struct SweepPart {
  std::string id;  // the sweep's
  std::size_t line = 0;

  // "3fa9c1d2.17", by which people know it.
  [[nodiscard]] std::string label() const;
  // Its id in the ledger.
  [[nodiscard]] std::string job_id() const;
  bool operator==(const SweepPart&) const = default;
};

struct SweepCounts {
  std::size_t succeeded = 0;
  std::size_t failed = 0;  // they have ended in any other way
  std::size_t running = 0;
  std::size_t to_go = 0;

  bool operator==(const SweepCounts&) const = default;
};

// What stays the same from a job's arrival to its end.
struct JobInfo {
  std::string id;
  grant::Pool gpu_pool;
  grant::Pool cpu_pool;
  std::optional<uid_t> user;  // none for a lease that no record explains
  bool is_reservation = false;
  bool is_resumable = false;           // so that it gives way
  config::Terms terms;                 // a reservation always has a limit
  std::optional<config::Bytes> share;  // of its one GPU's memory, in whole MiB
  std::string batch_key;               // of the scheduler's job that it runs in
  std::string program;
  std::string note;
  std::optional<SweepPart> sweep;
  std::optional<pid_t> follows;  // the process that it lasts as long as, if it has no command of its own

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
  std::optional<std::string> named_reservation;
  bool is_under_limit = false;  // of its user's GPUs
  bool is_held = false;
  sys::Deadline gives_up;
  bool is_booked = false;  // a reservation whose booked time has come

  bool operator==(const WaitingJob&) const = default;
};

struct RunningJob {
  JobInfo info;
  sys::Time start;
  Strings gpus;
  Strings reserved_keys;  // by which it has those of its GPUs that are in a reservation
  std::vector<int> cpus;
  int threads = 0;
  sys::Deadline promise;        // by which it must end, since it backfills
  sys::Deadline borrowed_with;  // its ticket, if it has started on kept GPUs without such a promise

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
