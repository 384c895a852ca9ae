#pragma once

#include <functional>

#include "ledger/record.hpp"
#include "sys/fd.hpp"

// Records are spelt out in socket names, so that they can be read while their owner is stopped or frozen.
namespace gpuden::ledger {

// Publishes for as long as the descriptors live. The first one listens.
std::vector<sys::Fd> post(const Record& record);

struct Posted {
  Record record;
  std::string name;  // of its listener
};

void for_each_posted(const std::function<void(Posted)>& visit);

}  // namespace gpuden::ledger
