#include "ledger/seats.hpp"

#include <algorithm>
#include <map>

#include "ledger/names.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

std::vector<Seat> taken_seats(const Pool& pool, std::string_view key) {
  std::vector<Seat> seats;
  sys::Fd unconnected;
  for (int number = 0; number < kSeats; ++number) {
    if (Contact holder = contact(seat_name(pool, key, number), unconnected); holder.held)
      seats.push_back({number, std::move(holder)});
  }
  return seats;
}

std::optional<config::Bytes> declared_on(const Pool& pool, std::string_view key,
                                         const std::vector<Seat>& seats) {
  const std::string prefix = size_prefix(pool, key);
  std::map<int, config::Bytes> sizes;
  const auto note = [&](std::string_view name) {
    const auto fields = sys::split(name.starts_with(prefix) ? name.substr(prefix.size()) : "", '/');
    if (fields.size() != 2) return;
    config::Bytes& size = sizes[sys::to_number<int>(fields[0]).value_or(-1)];
    size = std::max(size, sys::to_number<std::uint32_t>(fields[1]).value_or(~0U) * config::kMiB);
  };
  // The listing may skip a name, or the sharer may have left since.
  const auto is_unknown = [&](const Seat& seat) {
    const sys::Fd& connection = seat.holder.connection;
    return !sizes.contains(seat.number) && !(connection && sys::is_readable(connection.get()));
  };
  for (int reading = 0; std::ranges::any_of(seats, is_unknown); ++reading) {
    if (reading == 3) return std::nullopt;
    for_each_name(note);
  }
  config::Bytes total = 0;
  for (const auto& seat : seats) total += sizes[seat.number];
  return total;
}

std::optional<OwnSeat> take_seat(const Pool& pool, std::string_view key, config::Bytes size) {
  for (int number = 0; number < kSeats; ++number) {
    OwnSeat own{.number = number, .seat = bind_name(seat_name(pool, key, number))};
    if (!own.seat) continue;
    own.size = bind_name(format("{}{}/{}", size_prefix(pool, key), number, size / config::kMiB));
    if (own.size) return own;
  }
  return std::nullopt;
}

}  // namespace gpuden::ledger
