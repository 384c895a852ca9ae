#pragma once

#include <string>

#include "grant/pool.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {

// docs/ledger.md describes each of these.

using grant::Pool;

inline std::string gpu_name(const Pool& pool, std::string_view key) {
  return format("lease/{}/gpu/{}", pool.name(), key);
}
inline std::string cpu_name(const Pool& pool, int cpu) { return format("lease/{}/cpu/{}", pool.name(), cpu); }
inline std::string seat_name(const Pool& pool, std::string_view key, int seat) {
  return format("lease/{}/seat/{}/{}", pool.name(), key, seat);
}
inline std::string size_prefix(const Pool& pool, std::string_view key) {
  return format("lease/{}/size/{}/", pool.name(), key);
}
inline std::string door_name(const Pool& pool, std::string_view key) {
  return format("lease/{}/door/{}", pool.name(), key);
}

// Only a lock has this name. By it, a process that a job has started in another container finds its lease.
inline std::string held_name(std::string_view job_id, std::string_view key) {
  return format("held/{}/{}", job_id, key);
}

inline std::string runner_name(std::string_view job_id) { return format("runner/{}", job_id); }
inline std::string watch_name(uid_t user, int slot) { return format("watch/{}/{}", user, slot); }

inline std::string port_name(int port) { return format("port/{}", port); }

// To the runs of its owner, a reserved GPU has a second key, for which only they compete.
inline std::string reserved_key(std::string_view reservation, std::string_view gpu) {
  return format("{}={}", reservation, gpu);
}
inline bool is_reserved_key(std::string_view key) { return sys::has_part(key, '='); }
// The GPU's own key, from either kind.
inline std::string gpu_of(std::string_view key) { return std::string(key.substr(key.find('=') + 1)); }

}  // namespace gpuden::ledger
