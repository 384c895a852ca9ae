#pragma once

#include <functional>

#include "ledger/record.hpp"
#include "ledger/socket.hpp"
#include "sys/fd.hpp"

// Records are spelt out in socket names, so that they can be read while their owner is stopped or frozen.
namespace gpuden::ledger {

// Publishes for as long as the descriptors live. The first one listens.
std::vector<sys::Fd> post(const Record& record);

struct Posted {
  Record record;
  std::string name;  // of its listener
};

using NameSource = std::function<void(const std::function<void(std::string_view)>&)>;
void for_each_posted(const std::function<void(Posted)>& visit, const NameSource& list_names = for_each_name);

}  // namespace gpuden::ledger
