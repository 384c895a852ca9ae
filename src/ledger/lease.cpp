#include "ledger/lease.hpp"

#include "ledger/listing.hpp"
#include "ledger/locks.hpp"
#include "ledger/names.hpp"
#include "ledger/seats.hpp"
#include "ledger/socket.hpp"
#include "sys/text.hpp"

// The kernel lets only one socket bind a name, so that alone keeps two jobs off one GPU, whatever the queue
// has decided. Everyone binds GPUs and then CPUs, each in ascending order, and lets all go if one is taken:
// of two rivals, one always gets all of its own. The record comes last, so a listed job has its names. A
// crash at any step closes the descriptors, which leaves nothing behind.
namespace gpuden::ledger {

std::size_t Lease::hold(sys::Fd name) {
  listen_on(name.get());
  listening_.push_back(names_.size());
  names_.push_back(std::move(name));
  return listening_.back();
}

Lease::Step Lease::hold_if_free(const std::string& name) {
  sys::Fd bound = bind_name(name);
  if (!bound) return Miss::Kind::lost;
  hold(std::move(bound));
  return std::nullopt;
}

// The seat comes first and the sum after it, so of two sharers that race, at least one counts the other.
Lease::Step Lease::take_share(const RunningJob& job, const std::string& key, config::Bytes capacity,
                              const sys::Chore& meanwhile) {
  const Pool& pool = job.info.gpu_pool;
  auto own = take_seat(pool, key, job.info.share.value_or(0));
  if (!own) return Miss::Kind::lost;
  const std::size_t door = hold(std::move(own->seat));
  names_.push_back(std::move(own->size));

  const auto seats = taken_seats(pool, key);
  const auto declared = declared_on(pool, key, seats);
  if (!declared || *declared > capacity) return Miss::Kind::lost;
  Strings others;
  for (const auto& seat : seats) {
    if (seat.number != own->number) others.push_back(seat_name(pool, key, seat.number));
  }
  const std::string name = gpu_name(pool, key);
  sys::Fd gpu = bind_name(name);
  if (!gpu) gpu = join_lease(name, others, meanwhile);
  if (!gpu) {
    const bool sharers_are_there = !others.empty() && contact(name).held;
    return sharers_are_there ? Miss::Kind::unanswered : Miss::Kind::lost;
  }
  doors_.push_back({.listener = door, .name = hold(std::move(gpu))});
  return std::nullopt;
}

Lease::Step Lease::take_gpu(const RunningJob& job, const std::string& key, config::Bytes capacity,
                            const sys::Chore& meanwhile) {
  const Pool& pool = job.info.gpu_pool;
  const Step miss =
      job.info.share ? take_share(job, key, capacity, meanwhile) : hold_if_free(gpu_name(pool, key));
  if (miss) return miss;
  // With the GPU's own name, the job keeps it when the reservation ends.
  if (is_reserved_key(key)) {
    const std::string door = door_name(pool, key);
    sys::Fd gpu = join_lease(gpu_name(pool, gpu_of(key)), {door}, meanwhile);
    if (!gpu) return contact(door).held ? Miss::Kind::unanswered : Miss::Kind::lost;
    hold(std::move(gpu));
  }
  if (job.info.is_reservation) {
    const std::size_t gpu = listening_.back();
    if (const Step lost = hold_if_free(door_name(pool, reserved_key(job.info.id, key)))) return lost;
    doors_.push_back({.listener = listening_.back(), .name = gpu, .to_own_user_only = true});
  }
  return std::nullopt;
}

std::optional<Miss> Lease::take_across_containers(const RunningJob& job) {
  const Pool& pool = job.info.gpu_pool;
  if (job.gpus.empty() || pool.is(Pool::Kind::pretend)) return std::nullopt;
  Locks locks(job.gpus);
  for (const auto& gpu : job.gpus) {
    locks.post(gpu_name(pool, gpu));
    if (locks.is_posted_elsewhere(gpu_name(pool, gpu))) return Miss{Miss::Kind::lost, gpu};
    locks.post(held_name(job.info.id, gpu));
    if (pool.is(Pool::Kind::grant)) locks.post(gpu_name(Pool(), gpu));
  }
  attach(std::move(locks).keep());
  return std::nullopt;
}

std::variant<Lease, Miss> Lease::take(const RunningJob& job, config::Bytes capacity,
                                      const sys::Chore& meanwhile) {
  Lease lease;
  for (const auto& gpu : job.gpus) {
    if (const Step miss = lease.take_gpu(job, job.key_of(gpu), capacity, meanwhile)) return Miss{*miss, gpu};
  }
  if (auto miss = lease.take_across_containers(job)) return std::move(*miss);
  for (const int cpu : job.cpus) {
    if (const Step miss = lease.hold_if_free(cpu_name(job.info.cpu_pool, cpu))) return Miss{*miss};
  }
  // A scheduler's grant stands whoever else is on the GPU, but runs outside the scheduler should keep off.
  if (job.info.gpu_pool.is(Pool::Kind::grant)) {
    for (const auto& gpu : job.gpus) lease.hold_if_free(gpu_name(Pool(), gpu));
  }
  lease.listening_.push_back(lease.names_.size());
  lease.attach(post(job));
  return lease;
}

std::vector<int> Lease::listeners() const {
  std::vector<int> fds;
  fds.reserve(listening_.size());
  for (const std::size_t position : listening_) fds.push_back(names_.at(position).get());
  return fds;
}

std::vector<int> Lease::proofs() const {
  std::vector<int> fds = listeners();
  const int record = fds.back();
  std::erase_if(fds, [&](int fd) { return fd != record && !is_gpu_name(fd); });
  return fds;
}

std::vector<int> Lease::descriptors() const { return sys::numbers_of(names_); }

std::vector<Door> Lease::doors() const {
  std::vector<Door> doors;
  doors.reserve(doors_.size());
  for (const DoorPositions& each : doors_)
    doors.push_back({names_.at(each.listener).get(), names_.at(each.name).get(), each.to_own_user_only});
  return doors;
}

void Lease::attach(std::vector<sys::Fd> descriptors) { sys::append(names_, std::move(descriptors)); }

std::vector<sys::Fd> Lease::surrender() { return std::exchange(names_, {}); }

void Lease::rearm_in_child() {
  waker_.reset();
  waker_ = std::make_unique<sys::Waker>();
}

void Lease::release() {
  // The record and the CPUs go first: whoever wakes for a GPU then finds nothing of this job in its way.
  while (!names_.empty()) names_.pop_back();
  waker_.reset();
}

}  // namespace gpuden::ledger
