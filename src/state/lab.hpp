#pragma once

#include "state/host_report.hpp"
#include "sys/errand.hpp"
#include "sys/text.hpp"

namespace gpuden::state {

// Asks several hosts for their status over ssh, all at once.
class Lab {
 public:
  explicit Lab(const Strings& hosts);

  // Asks each host that is not being asked already, so that a silent one holds up no other.
  void ask();
  void add_to(sys::Poll& poll) const;
  // True if every host has answered or failed.
  bool advance();
  // The latest of each host, in the given order.
  [[nodiscard]] const std::vector<HostReport>& reports() const { return reports_; }

 private:
  std::vector<HostReport> reports_;
  std::vector<std::optional<sys::Errand>> questions_;
};

std::vector<HostReport> ask_hosts(const Strings& hosts);

}  // namespace gpuden::state
