#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sys/clock.hpp"
#include "sys/text.hpp"

namespace gpuden::guard {

// systemd gives these to its services, and a site may give them to people too.
constexpr uid_t kFirstDynamicUser = 61184;
constexpr uid_t kLastDynamicUser = 65519;
constexpr uid_t kNobody = 65534;

// A character device, as the major number shifted left by 20 bits, and the minor.
using Device = std::uint32_t;
constexpr Device to_device(unsigned major, unsigned minor) { return major << 20 | minor; }

struct RuledGpu {
  std::string key;  // in the ledger
  int index = 0;
  bool is_guarded = true;  // otherwise it is closed only to other GPUs' jobs
  std::vector<Device> devices;
};

struct Limits {
  std::optional<int> gpus;
  std::optional<sys::Duration> longest_job;
  std::optional<sys::Duration> longest_opening;
};

// All that the guard knows of the host and its settings. Root's own gpuden writes it.
struct Rules {
  uid_t first_user = 1000;
  std::vector<uid_t> people;  // among the dynamic users' uids
  std::vector<uid_t> video_users;
  Limits limits;
  std::map<uid_t, Limits> own_limits;
  std::vector<RuledGpu> gpus;

  [[nodiscard]] const Limits& limits_of(uid_t user) const {
    return own_limits.contains(user) ? own_limits.at(user) : limits;
  }
  [[nodiscard]] const RuledGpu* find(std::string_view key) const;
  [[nodiscard]] std::vector<Device> devices_of(const Strings& keys) const;
  // Those of all other GPUs. MIG instances have some in common.
  [[nodiscard]] std::vector<Device> devices_beside(const Strings& keys) const;
};

std::string encode(const Rules& rules);
// It skips the lines that it does not know.
Rules decode_rules(std::string_view text);

}  // namespace gpuden::guard
