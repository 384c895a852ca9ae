#pragma once

#include <vector>

#include "config/units.hpp"
#include "grant/pool.hpp"
#include "ledger/socket.hpp"
#include "policy/state.hpp"

namespace gpuden::ledger {

// Each sharer of a GPU binds one of its seats. Unlike a listing, trying every seat misses nobody.
constexpr int kSeats = policy::kMostSharers;

struct Seat {
  int number;
  Contact holder;
};

std::vector<Seat> taken_seats(const grant::Pool& pool, std::string_view key);

// What the sharers on these seats have declared. Nothing if one's size cannot be found.
std::optional<config::Bytes> declared_on(const grant::Pool& pool, std::string_view key,
                                         const std::vector<Seat>& seats);

struct OwnSeat {
  int number = 0;
  sys::Fd seat;
  sys::Fd size;  // the name that tells what we declare
};

// Nothing if all are taken.
std::optional<OwnSeat> take_seat(const grant::Pool& pool, std::string_view key, config::Bytes size);

}  // namespace gpuden::ledger
