#include "ledger/lookout.hpp"

#include "ledger/census.hpp"
#include "ledger/names.hpp"
#include "ledger/seats.hpp"
#include "sys/process.hpp"

namespace gpuden::ledger {

void Lookout::refresh() {
  std::erase_if(holders_, [](const auto& holder) { return sys::is_readable(holder.second.get()); });
  std::erase_if(shunned_, [](const auto& entry) { return sys::passed(entry.second); });
  needs_clock_ = !shunned_.empty();
}

void Lookout::watch(const std::string& name, Contact holder) {
  if (holder.held && !holder.connection) needs_clock_ = true;
  if (holder.connection) holders_[name] = std::move(holder.connection);
}

bool Lookout::is_free(const std::string& name) {
  if (holders_.contains(name)) return false;
  Contact holder = contact(name, unconnected_);
  const bool free = !holder.held;
  watch(name, std::move(holder));
  return free;
}

std::optional<config::Bytes> Lookout::look_at_gpu(const Record& waiting, const std::string& key,
                                                  const Terms& terms) {
  const std::string& scope = waiting.gpu_scope;
  // Without a door, the reservation has ended or has yet to begin.
  if (shunned_.contains(key) || (is_reserved_key(key) && !contact(door_name(scope, key), unconnected_).held))
    return std::nullopt;
  if (is_free(gpu_name(scope, key))) return 0;
  auto seats = waiting.share ? taken_seats(scope, key) : std::vector<Seat>{};
  if (seats.empty()) return std::nullopt;
  const auto declared = declared_on(scope, key, seats);
  needs_clock_ = needs_clock_ || !declared;
  for (auto& seat : seats) watch(seat_name(scope, key, seat.number), std::move(seat.holder));
  const bool has_room =
      declared && seats.size() < kSeats && *declared + waiting.share.value_or(0) <= terms.capacity_of(key);
  return has_room ? declared : std::nullopt;
}

Holdings Lookout::count_holdings(const Terms& terms, std::optional<uid_t> watched) {
  Holdings holdings;
  for (const auto& gpu : terms.all_gpus) {
    const auto count = [&](const std::string& name, Contact holder) {
      const auto uid = holder.owner().uid;
      if (uid) holdings[*uid].insert(gpu);
      if (uid && uid == watched) watch(name, std::move(holder));
    };
    Contact lease = contact(gpu_name("host", gpu), unconnected_);
    if (!lease.held) continue;
    auto seats = taken_seats("host", gpu);
    for (auto& seat : seats) count(seat_name("host", gpu, seat.number), std::move(seat.holder));
    if (seats.empty()) count(gpu_name("host", gpu), std::move(lease));
  }
  return holdings;
}

bool Lookout::stand_back() {
  const auto holders = std::exchange(holders_, {});
  for (const auto& [name, connection] : holders) {
    const auto keeper = find_keeper(owner_of(connection.get()).pid.value_or(0));
    if (keeper && !keepers_.contains(*keeper)) keepers_[*keeper] = sys::open_process(*keeper);
    if (!keeper || !keepers_[*keeper] || sys::is_readable(connection.get())) needs_clock_ = true;
  }
  if (needs_clock_) keepers_.clear();
  return !keepers_.empty();
}

bool Lookout::all_keepers_live() const {
  return !keepers_.empty() && std::none_of(keepers_.begin(), keepers_.end(), [](const auto& keeper) {
    return sys::is_readable(keeper.second.get());
  });
}

void Lookout::shun(const std::string& key) { shunned_[key] = sys::Clock::now() + std::chrono::seconds(2); }

void Lookout::add_descriptors(std::vector<pollfd>& fds) const {
  for (const auto& [name, connection] : holders_) fds.push_back(sys::readable(connection.get()));
  for (const auto& [pid, keeper] : keepers_) fds.push_back(sys::readable(keeper.get()));
}

}  // namespace gpuden::ledger
