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

// A running job, as far as one GPU or CPU is concerned.
struct Tenant {
  User user;
  std::optional<Bytes> share;  // none for a job that has it alone
  sys::Deadline end;           // its time limit
};

struct Reservation {
  User owner;
  sys::Time end;
};

// A reservation that has yet to get its GPUs.
struct Booking {
  User owner;
  sys::Time start;
  sys::Time end;
};

struct Gpu {
  bool counts_to_limit = true;
  std::optional<Reservation> reservation;
  std::vector<Tenant> tenants;
  std::vector<Booking> bookings;
  bool is_drained = false;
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
  bool is_reservation = false;
  bool is_booked = false;             // a reservation whose booked time has come
  bool may_use_reservations = false;  // its user's own
  bool is_under_limit = false;        // max_gpus_per_user applies to it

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
};

struct State {
  sys::Time now;
  std::vector<Gpu> gpus;
  std::vector<Cpu> cpus;
  std::vector<Waiter> waiters;
  std::map<uid_t, double> recent_use;  // in GPU-seconds; a user who is missing here goes last
  std::optional<int> gpus_per_user;
};

}  // namespace gpuden::policy
