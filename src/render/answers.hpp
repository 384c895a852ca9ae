#pragma once

#include <exception>
#include <string>

#include "reserve/reserve.hpp"
#include "sys/json.hpp"

// What `reserve` and `submit` say to a program.
namespace gpuden::render {

std::string reservation_json(const reserve::Reservation& reservation);
std::string submitted_json(const std::string& id);
Json describe_as_json(const std::exception& error);
std::string failure_json(const std::exception& error);

}  // namespace gpuden::render
