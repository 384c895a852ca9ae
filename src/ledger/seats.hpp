#pragma once

#include <vector>

#include "config/units.hpp"
#include "ledger/socket.hpp"

namespace gpuden::ledger {

// Each sharer of a GPU binds one of its seats. Unlike a listing, trying every seat misses nobody.
constexpr int kSeats = 64;

struct Seat {
  int number;
  Contact holder;
};

std::vector<Seat> taken_seats(std::string_view scope, std::string_view key);

// What the sharers on these seats have declared. Nothing if one's size cannot be found.
std::optional<config::Bytes> declared_on(std::string_view scope, std::string_view key,
                                         const std::vector<Seat>& seats);

// A free seat, listening, and then the name that tells its size. Nothing if all are taken.
std::vector<sys::Fd> take_seat(std::string_view scope, std::string_view key, config::Bytes size, int& number);

}  // namespace gpuden::ledger
