#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/json.hpp"

namespace gpuden::state {

// What one host has said to `status --json`. Whatever it was sent, it has exactly today's keys, and each
// value is null or of its key's type. Texts are short and printable, and numbers are not negative.
struct HostReport {
  std::string host;
  std::optional<std::string> error;
  Json gpus = Json::array();
  Json jobs = Json::array();
};

HostReport read_host_report(std::string host, std::string_view answer);

}  // namespace gpuden::state
