#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "config/units.hpp"
#include "sys/clock.hpp"

// All that the queue's rule may look at. These are plain values: nothing here knows of the ledger.
namespace gpuden::policy {

using config::Bytes;
using config::QueueOrder;

// Positions in State's lists.
using GpuId = std::size_t;
using CpuId = std::size_t;
using WaiterId = std::size_t;

using User = std::optional<uid_t>;
// Unknown users are nobody's equal.
inline bool is_same_user(User left, User right) { return left && left == right; }

constexpr std::size_t kMostSharers = 64;

// What the queue knows of a running job that can be stopped, and then waits again.
struct Resumable {
  sys::Duration grace{};
  sys::Deadline borrowed_with;  // its ticket, if it started on GPUs that were kept for others
  bool is_leaving = false;      // it has been told to stop
};

// A running job, as far as one GPU or CPU is concerned.
struct Tenant {
  User user;
  std::optional<Bytes> share;  // none for a job that has it alone
  sys::Deadline end;           // its time limit
  sys::Deadline start;         // unknown for a lease that no record explains
  std::string id;
  std::optional<Resumable> resumable;

  [[nodiscard]] sys::Deadline borrowed_with() const {
    return resumable ? resumable->borrowed_with : std::nullopt;
  }
};

struct Reservation {
  User owner;
  sys::Time end;
  std::string id;
};

// A reservation that has yet to get its GPUs.
struct Booking {
  User owner;
  sys::Time start;
  sys::Time end;
  std::string id;
};

struct Gpu {
  bool counts_to_limit = true;
  std::optional<Reservation> reservation;
  std::vector<Tenant> tenants;
  std::vector<Booking> bookings;
  bool is_drained = false;
  sys::Deadline next_drain;
  // It is used outside gpuden, or its sharers let nobody join. Its reservation's owner does not mind.
  bool is_barred = false;
  std::optional<WaiterId> barred_by;  // the job that says so, and that will say when it ends
};

struct Cpu {
  std::optional<Tenant> tenant;
};

// A GPU that a waiting job could use.
struct Candidate {
  GpuId gpu = 0;
  int model = 0;                  // all of a job's GPUs must agree in this
  std::optional<Bytes> capacity;  // what sharers may declare on it in all

  bool operator==(const Candidate&) const = default;
};

// What a job waits for.
struct Demand {
  std::vector<Candidate> candidates;
  int gpu_count = 0;
  std::optional<Bytes> share;
  std::vector<CpuId> cpus;
  int cpu_count = 0;
  std::optional<sys::Duration> time_limit;
  std::optional<sys::Duration> grace_to_stop;  // of a resumable job
  bool is_reservation = false;
  bool is_booked = false;                        // a reservation whose booked time has come
  bool may_use_reservations = false;             // its user's own
  std::optional<std::string> named_reservation;  // then it uses no other, and nothing else while that lasts
  bool is_under_limit = false;                   // its user's limit applies to it

  bool operator==(const Demand&) const = default;
};

struct Waiter {
  std::string id;  // it breaks a tie of tickets
  User user;
  sys::Time ticket;
  int pool = 0;  // the same for jobs that divide the same GPUs
  Demand demand;
  QueueOrder order = QueueOrder::fair;  // the one that it goes by
  bool is_stopped = false;
  bool is_held = false;
  sys::Deadline gives_up;
};

// What is expected of a running job that has no time limit. docs/queue.md has the simulation behind these.
struct Expectation {
  double rest_per_age = 1;
  // From this age on, nobody counts on its end.
  std::optional<sys::Duration> lasting_age = 24h;
};

struct State {
  sys::Time now;
  std::vector<Gpu> gpus;
  std::vector<Cpu> cpus;
  std::vector<Waiter> waiters;
  std::map<uid_t, double> recent_use;  // in GPU-seconds; a user who is missing here goes last
  std::optional<int> gpus_per_user;
  std::map<uid_t, int> gpus_of_user;  // the exceptions
  sys::Duration protected_time = config::kUsualProtectedTime;
  Expectation expectation;

  [[nodiscard]] std::optional<int> limit_of(User user) const {
    const auto found = user ? gpus_of_user.find(*user) : gpus_of_user.end();
    return found == gpus_of_user.end() ? gpus_per_user : found->second;
  }
};

}  // namespace gpuden::policy
