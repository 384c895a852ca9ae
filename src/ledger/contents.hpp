#pragma once

#include "ledger/listing.hpp"
#include "sys/text.hpp"

// Reading the ledger: who holds what, and who waits.
namespace gpuden::ledger {

struct Holder {
  RunningJob job;  // without an id for a lease that no record explains
  Owner owner;
  std::string address;                   // at which it listens
  bool is_in_other_container = false;    // so that only its lock is seen
  std::optional<policy::RecentUse> use;  // its user's, if it is resumable
  bool is_leaving = false;

  [[nodiscard]] bool is_anonymous() const { return job.info.id.empty(); }
  // The kernel's word, or else its own: behind a fence, the kernel names no other user.
  [[nodiscard]] std::optional<uid_t> user() const { return owner.uid ? owner.uid : job.info.user; }
};

struct Waiter : ListedWaitingJob {
  Owner owner;  // only in full detail
  bool is_stopped = false;

  // Its own word first, since everyone must put the queue in the same order, and few ask the kernel.
  [[nodiscard]] std::optional<uid_t> user() const { return job.info.user ? job.info.user : owner.uid; }
};

struct Runner : ListedRunner {
  Owner owner;
};

struct Contents {
  sys::Time now;
  std::vector<Holder> holders;
  std::vector<Waiter> waiters;
  std::vector<Holder> bookings;
  std::vector<Runner> runners;  // only in full detail

  // Those that hold, wait or have booked, each with its owner.
  void for_each_job(const auto& visit) const {
    for (const Holder& holder : holders) visit(holder.job.info, holder.owner);
    for (const Waiter& waiter : waiters) visit(waiter.job.info, waiter.owner);
    for (const Holder& booking : bookings) visit(booking.job.info, booking.owner);
  }
};

// A name that lasts as long as a holder or a booking does.
struct Link {
  std::optional<std::size_t> holder;
  std::optional<pid_t> owner;
  std::string name;
  sys::Fd connection;  // none if the holder's backlog is full, or it is in another container

  [[nodiscard]] bool has_ended() const;
};

struct Reading {
  Contents contents;
  std::vector<Link> links;
};

enum class Detail {
  for_queue,  // it leaves out running jobs that hold nothing, and does not wake waiting ones
  full,
};

struct Query {
  grant::Pool pool;  // a pretend host's jobs and the real one's never see each other
  // These of its GPUs are looked at even if the listing skips them.
  Strings gpus;
  Detail detail = Detail::full;
  std::string asker;  // a waiting job, which need not read its own names
};

// Records are checked against the leases themselves. One that claims what it does not hold is corrected, and
// a lease that no record explains gets a holder without an id.
Reading read_ledger(const Query& query);
inline Contents read_contents(const Query& query = {}) { return read_ledger(query).contents; }

// This user's that have begun.
std::vector<RunningJob> own_reservations();
// The lease that follows the nearest of the processes above this one.
std::optional<RunningJob> find_lease_of_ancestor();

}  // namespace gpuden::ledger
