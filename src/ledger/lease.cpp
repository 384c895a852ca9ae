#include "ledger/lease.hpp"

#include "ledger/board.hpp"
#include "ledger/names.hpp"
#include "ledger/seats.hpp"
#include "ledger/socket.hpp"
#include "sys/format.hpp"

namespace gpuden::ledger {

config::Bytes Terms::capacity_of(std::string_view key) const {
  const auto found = capacity.find(gpu_of(key));
  return found == capacity.end() ? 0 : found->second;
}

Lease::Step Lease::hold(sys::Fd name) {
  if (!name) return Step::lost;
  listen_on(resources_.emplace_back(std::move(name)).get());
  return Step::taken;
}

// The seat comes first and the sum after it, so of two sharers that race, at least one counts the other.
Lease::Step Lease::take_share(const Record& record, const std::string& key, const Terms& terms,
                              const sys::Chore& meanwhile) {
  const std::string& scope = record.gpu_scope;
  int own = 0;
  auto names = take_seat(scope, key, record.share.value_or(0), own);
  if (names.empty()) return Step::lost;
  const int door = resources_.emplace_back(std::move(names[0])).get();
  record_.push_back(std::move(names[1]));

  const auto seats = taken_seats(scope, key);
  if (declared_on(scope, key, seats).value_or(~0ULL) > terms.capacity_of(key)) return Step::lost;
  std::vector<std::string> others;
  for (const auto& seat : seats) {
    if (seat.number != own) others.push_back(seat_name(scope, key, seat.number));
  }
  const std::string name = gpu_name(scope, key);
  sys::Fd gpu = bind_name(name);
  if (!gpu) gpu = borrow(name, others, meanwhile);
  if (!gpu) return others.empty() || !contact(name).held ? Step::lost : Step::unanswered;
  loans_.push_back({.door = door, .name = gpu.get()});
  return hold(std::move(gpu));
}

Lease::Step Lease::take_gpu(const Record& record, const std::string& key, const Terms& terms,
                            const sys::Chore& meanwhile) {
  const std::string& scope = record.gpu_scope;
  const Step step =
      record.share ? take_share(record, key, terms, meanwhile) : hold(bind_name(gpu_name(scope, key)));
  if (step != Step::taken) return step;
  // With the GPU's own name, the job keeps it when the reservation ends.
  if (is_reserved_key(key) &&
      hold(borrow(gpu_name(scope, gpu_of(key)), {door_name(scope, key)}, meanwhile)) != Step::taken)
    return Step::unanswered;
  if (record.reserved_for) {
    const int name = resources_.back().get();
    if (hold(bind_name(door_name(scope, reserved_key(record.id, key)))) != Step::taken) return Step::lost;
    loans_.push_back({.door = resources_.back().get(), .name = name, .to_own_user_only = true});
  }
  return Step::taken;
}

Lease::Attempt Lease::take(const Record& record, const Terms& terms, const sys::Chore& meanwhile) {
  // Everyone takes names in this order, so of two rivals one always gets all of its own.
  Lease lease;
  for (const auto& gpu : record.gpus) {
    const std::string key = key_of(record, gpu);
    const Step step = lease.take_gpu(record, key, terms, meanwhile);
    if (step != Step::taken)
      return {.unanswered = step == Step::unanswered ? std::optional(key) : std::nullopt};
  }
  for (const int cpu : record.cpus) {
    if (lease.hold(bind_name(cpu_name(record.cpu_scope, cpu))) != Step::taken) return {};
  }
  // A scheduler's grant stands whoever else is on the GPU, but runs outside the scheduler should keep off.
  for (const auto& gpu : is_grant_scope(record.gpu_scope) ? record.gpus : std::vector<std::string>{})
    lease.hold(bind_name(gpu_name("host", gpu)));
  lease.attach(std::exchange(lease.record_, post(record)));
  return {.lease = std::move(lease)};
}

std::vector<int> Lease::listeners() const {
  std::vector<int> fds{record_.at(0).get()};
  for (const auto& fd : resources_) fds.push_back(fd.get());
  return fds;
}

std::vector<int> Lease::descriptors() const {
  std::vector<int> fds = listeners();
  for (const auto& fd : std::span(record_).subspan(1)) fds.push_back(fd.get());
  return fds;
}

void Lease::attach(std::vector<sys::Fd> descriptors) {
  std::move(descriptors.begin(), descriptors.end(), std::back_inserter(record_));
}

std::vector<sys::Fd> Lease::surrender() {
  attach(std::exchange(resources_, {}));
  waker_.reset();
  return std::move(record_);
}

void Lease::rearm_in_child() {
  waker_.reset();
  waker_ = std::make_unique<sys::Waker>();
}

void Lease::release() {
  // The record and the CPUs go first: whoever wakes for a GPU then finds nothing of this job in its way.
  record_.clear();
  while (!resources_.empty()) resources_.pop_back();
  waker_.reset();
}

}  // namespace gpuden::ledger
