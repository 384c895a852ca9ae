#pragma once

#include "state/host_status.hpp"

namespace gpuden::state {

// One of several hosts.
struct HostReport {
  std::string host;  // as it was asked for
  std::optional<std::string> error;
  HostStatus status;
};

// From what it has said to `status --json`, which is not trusted.
HostReport read_host_report(std::string host, std::string_view answer);

}  // namespace gpuden::state
