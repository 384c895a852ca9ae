#include "ledger/contents.hpp"

#include <unistd.h>

#include "ledger/locks.hpp"
#include "ledger/names.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

bool are_on_one_host(const Pool& left, const Pool& right) {
  const bool one_pretends = left.is(Pool::Kind::pretend) || right.is(Pool::Kind::pretend);
  return left == right || !one_pretends;
}

// Where the kernel names no owner, a record is given the benefit of the doubt.
bool may_be_same_user(const Owner& left, const Owner& right) {
  return !left.uid || !right.uid || left.uid == right.uid;
}

// A look at a name that someone holds.
struct Sighting {
  std::string name;
  sys::Fd connection;
  Owner owner;
};

struct Seat {
  Sighting sighting;
  std::string key;
  config::Bytes size = 0;
};

class Checker {
 public:
  Checker(const Query& query, Listing listing) : query_(query), listing_(std::move(listing)) {}

  Reading read() && {
    for (auto& listed : listing_.running) add_running(std::move(listed));
    for (auto& listed : listing_.waiting) add_waiting(std::move(listed));
    for (auto& listed : listing_.bookings) add_booking(std::move(listed));
    for (auto& listed : listing_.runners) add_runner(std::move(listed));
    for (const auto& [pool, gpu] : gpus_to_check()) check_gpu(pool, gpu);
    for (const auto& [pool, cpu] : listing_.cpus) check_cpu(pool, cpu);
    reading_.contents.now = sys::Clock::now();
    return std::move(reading_);
  }

 private:
  std::vector<Holder>& holders() { return reading_.contents.holders; }

  std::optional<Sighting> look_at(std::string name) {
    // A record's keys can be of any length.
    if (name.size() > kLongestName) return std::nullopt;
    Contact found = contact(name, unconnected_);
    if (!found.held) return std::nullopt;
    const Owner owner = found.connection ? owner_of(found.connection.get()) : owner_of_listener(name);
    return Sighting{std::move(name), std::move(found.connection), owner};
  }

  void link(std::optional<std::size_t> holder, Sighting sighting) {
    reading_.links.push_back(
        {holder, sighting.owner.pid, std::move(sighting.name), std::move(sighting.connection)});
  }

  void add_holder(RunningJob job, Sighting sighting) {
    holders().push_back({std::move(job), sighting.owner, sighting.name});
    link(holders().size() - 1, std::move(sighting));
  }

  void add_running(ListedRunningJob listed) {
    const bool holds_nothing = listed.job.gpus.empty() && listed.job.cpus.empty();
    if (holds_nothing && query_.detail == Detail::for_queue) return;
    if (!are_on_one_host(listed.job.info.gpu_pool, query_.pool)) return;
    auto sighting = look_at(listed.address);
    if (!sighting) return;
    add_holder(std::move(listed.job), std::move(*sighting));
    holders().back().use = listed.use;
    holders().back().is_leaving = listed.is_leaving;
  }

  void add_booking(ListedRunningJob listed) {
    if (!are_on_one_host(listed.job.info.gpu_pool, query_.pool)) return;
    auto sighting = look_at(listed.address);
    if (!sighting) return;
    reading_.contents.bookings.push_back({std::move(listed.job), sighting->owner, std::move(listed.address)});
    link(std::nullopt, std::move(*sighting));
  }

  void add_runner(ListedRunner listed) {
    if (query_.detail != Detail::full || query_.pool.is(Pool::Kind::pretend)) return;
    if (const auto sighting = look_at(runner_name(listed.id)))
      reading_.contents.runners.push_back({std::move(listed), sighting->owner});
  }

  void add_waiting(ListedWaitingJob listed) {
    if (!are_on_one_host(listed.job.info.gpu_pool, query_.pool)) return;
    Waiter waiter{std::move(listed)};
    if (query_.detail == Detail::full) {
      const auto sighting = look_at(waiter.address);
      if (!sighting) return;
      waiter.owner = sighting->owner;
      const auto process = sys::find_process(waiter.owner.pid.value_or(0));
      waiter.is_stopped = process && process->stopped;
    }
    reading_.contents.waiters.push_back(std::move(waiter));
  }

  std::set<LeaseId> gpus_to_check() {
    std::set<LeaseId> gpus;
    for (const auto& gpu : query_.gpus) gpus.emplace(query_.pool, gpu);
    for (const auto& [pool, key] : listing_.gpus) {
      if (are_on_one_host(pool, query_.pool)) gpus.emplace(pool, gpu_of(key));
    }
    for (const Holder& holder : holders()) {
      for (const auto& gpu : holder.job.gpus) gpus.emplace(holder.job.info.gpu_pool, gpu);
    }
    return gpus;
  }

  std::vector<Seat> seats_on(const Pool& pool, const std::string& gpu) {
    std::vector<Seat> seats;
    for (const auto& [lease, sizes] : listing_.seats) {
      if (lease.first != pool || gpu_of(lease.second) != gpu) continue;
      for (const auto& [number, size] : sizes) {
        if (auto sighting = look_at(seat_name(pool, lease.second, number)))
          seats.push_back({std::move(*sighting), lease.second, size});
      }
    }
    return seats;
  }

  // Each seat bears out one sharer.
  static bool claim_seat(std::vector<Seat>& seats, const Holder& sharer, const std::string& key) {
    const auto seat = std::ranges::find_if(seats, [&](const Seat& each) {
      return each.key == key && each.size == sharer.job.info.share &&
             may_be_same_user(each.sighting.owner, sharer.owner);
    });
    if (seat == seats.end()) return false;
    seats.erase(seat);
    return true;
  }

  // Takes the GPU from the records that the lease does not bear out, and returns one holder that it does.
  std::optional<std::size_t> check_claims(const LeaseId& id, const std::optional<Sighting>& lease,
                                          std::vector<Seat>& seats) {
    const auto& [pool, gpu] = id;
    std::optional<std::size_t> confirmed;
    // A reservation and a job in it have the same GPU by different keys.
    std::set<std::string> keys_taken;
    for (std::size_t position = 0; position < holders().size(); ++position) {
      Holder& holder = holders()[position];
      if (!sys::contains(holder.job.gpus, gpu)) continue;
      const Pool& its_pool = holder.job.info.gpu_pool;
      const bool is_leases_user = lease && may_be_same_user(lease->owner, holder.owner);
      if (its_pool != pool) {
        const bool also_takes_this_name = pool.is(Pool::Kind::host) && its_pool.is(Pool::Kind::grant);
        if (also_takes_this_name && is_leases_user) confirmed = position;
        continue;
      }
      const std::string key = holder.job.key_of(gpu);
      const bool holds_it = holder.job.info.share ? lease && claim_seat(seats, holder, key)
                                                  : is_leases_user && keys_taken.insert(key).second;
      if (holds_it) {
        confirmed = position;
      } else {
        std::erase(holder.job.gpus, gpu);
      }
    }
    return confirmed;
  }

  // Its link stands for no holder, so a waiter does not decide from memory, and looks again by the clock.
  void check_other_containers(const Pool& pool, const std::string& gpu) {
    if (pool != query_.pool || pool.is(Pool::Kind::pretend) || query_.gpus.empty()) return;
    if (!locks_) locks_.emplace(query_.gpus);
    if (!locks_->is_posted_elsewhere(gpu_name(pool, gpu))) return;
    holders().push_back({.job = {.info = {.gpu_pool = pool}, .gpus = {gpu}}, .is_in_other_container = true});
    link(std::nullopt, {.name = gpu_name(pool, gpu)});
  }

  void check_gpu(const Pool& pool, const std::string& gpu) {
    auto lease = look_at(gpu_name(pool, gpu));
    auto seats = lease ? seats_on(pool, gpu) : std::vector<Seat>{};
    const auto confirmed = check_claims({pool, gpu}, lease, seats);
    if (!lease) return check_other_containers(pool, gpu);
    for (Seat& seat : seats) {
      RunningJob sharer{.info = {.gpu_pool = pool, .share = seat.size}, .gpus = {gpu}};
      if (is_reserved_key(seat.key)) sharer.reserved_keys = {seat.key};
      add_holder(std::move(sharer), std::move(seat.sighting));
    }
    if (!confirmed && seats.empty())
      add_holder({.info = {.gpu_pool = pool}, .gpus = {gpu}}, std::move(*lease));
  }

  void check_cpu(const Pool& pool, int cpu) {
    const auto has_it = [&](const Holder& holder) {
      return holder.job.info.cpu_pool == pool && sys::contains(holder.job.cpus, cpu);
    };
    if (!are_on_one_host(pool, query_.pool) || std::ranges::any_of(holders(), has_it)) return;
    if (auto lease = look_at(cpu_name(pool, cpu)))
      add_holder({.info = {.gpu_pool = pool, .cpu_pool = pool}, .cpus = {cpu}}, std::move(*lease));
  }

  const Query& query_;
  Listing listing_;
  Reading reading_;
  sys::Fd unconnected_;
  std::optional<Locks> locks_;
};

}  // namespace

bool Link::has_ended() const { return connection ? sys::is_readable(connection.get()) : !contact(name).held; }

Reading read_ledger(const Query& query) { return Checker(query, list_ledger(query.asker)).read(); }

std::vector<RunningJob> own_reservations() {
  std::vector<RunningJob> found;
  for (Holder& holder : read_contents({.detail = Detail::for_queue}).holders) {
    if (holder.job.info.is_reservation && holder.owner.uid == geteuid())
      found.push_back(std::move(holder.job));
  }
  return found;
}

std::optional<RunningJob> find_lease_of_ancestor() {
  const Contents contents = read_contents();
  for (const sys::Process& process : sys::ancestors()) {
    for (const Holder& holder : contents.holders) {
      if (holder.job.info.follows == process.pid && holder.owner.uid == geteuid()) return holder.job;
    }
  }
  return std::nullopt;
}

}  // namespace gpuden::ledger
