#pragma once

#include <functional>

#include "diagnose/rules.hpp"

namespace gpuden::diagnose {

// A line of a log, and what it says.
struct Message {
  Meaning meaning;
  std::string line;
  std::size_t number = 0;
  std::string gloss;  // what a bare number on it stands for
};

struct LogReading {
  std::vector<Message> faults;  // the weightiest message of each, likeliest first
  std::optional<Message> first_error;
};

// Reads a log of any size in constant memory.
LogReading read_log(int fd, const std::function<bool(std::string_view line)>& counts = {});

}  // namespace gpuden::diagnose
