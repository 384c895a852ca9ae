#pragma once

#include <exception>
#include <string>

#include "reserve/reserve.hpp"

// What `reserve` and `submit` say to a program.
namespace gpuden::render {

std::string reservation_json(const reserve::Reservation& reservation);
std::string submitted_json(const std::string& id);
std::string failure_json(const std::exception& error);

}  // namespace gpuden::render
