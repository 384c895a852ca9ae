#pragma once

#include "guard/protocol.hpp"
#include "guard/rules.hpp"
#include "sys/text.hpp"

// Who has which GPUs by the guard's leave, and who may get them. No system calls.
namespace gpuden::guardd {

// The kernel's names for a socket. It never gives a cookie twice.
struct SocketId {
  std::uint32_t inode = 0;
  std::uint64_t cookie = 0;

  bool operator==(const SocketId&) const = default;
};

struct Tenancy {
  enum class Kind {
    job,
    opening,
    lingering,  // an opening whose lease has ended while its user still has a GPU open
  };
  std::string id;
  Kind kind = Kind::job;
  uid_t user = 0;
  bool shares = false;
  sys::Time start;
  sys::Deadline deadline;
  Strings gpus;
  std::vector<SocketId> lease;          // it ends with the first of these
  bool opens_all = false;               // a job of one of the video_users
  std::string slice = "/gpuden.slice";  // as for a job that runs on from before an upgrade
  std::uint64_t gpu_memory = 0;         // a sharer's; it is needed only at its start

  [[nodiscard]] std::string scope() const;
  [[nodiscard]] std::string cgroup() const;
};

// The cgroup in which the admin's limits for that user hold.
std::string users_slice(uid_t user);

// Throws unless it is one whole request of this version.
guard::Request parse_request(std::string_view message);
// The GPU that a socket with this abstract name is the lease of.
std::optional<std::string> gpu_of_name(std::string_view name);
// Throws the reason if the newcomer may not have its GPUs.
void check_admission(const Tenancy& newcomer, const std::vector<Tenancy>& others, const guard::Rules& rules);
sys::Deadline find_deadline(const Tenancy& newcomer, std::uint32_t grace_seconds,
                            const std::vector<Tenancy>& others, const guard::Rules& rules);

// One a line, for a guard that is restarted or upgraded.
std::string encode(const std::vector<Tenancy>& tenancies);
std::vector<Tenancy> decode_tenancies(std::string_view text);

}  // namespace gpuden::guardd
