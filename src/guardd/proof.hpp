#pragma once

#include "guardd/tenancy.hpp"
#include "sys/fd.hpp"

// What the kernel says of a client and of the descriptors that it has sent.
namespace gpuden::guardd {

class Caller {
 public:
  // Throws unless the pidfd is of the very process that has connected.
  Caller(int connection, sys::Fd pidfd);

  [[nodiscard]] uid_t user() const { return user_; }
  [[nodiscard]] pid_t pid() const { return pid_; }
  void move_to(const std::string& cgroup) const;

 private:
  void check_alive() const;

  sys::Fd pidfd_;
  pid_t pid_ = 0;
  uid_t user_ = 0;
};

// Fills in `gpus` and `lease`. Throws unless each socket holds its name in this host's ledger.
void read_lease(const std::vector<sys::Fd>& sockets, Tenancy& tenancy);
// In this network namespace. Throws if the kernel does not say.
bool is_open(SocketId socket);
// Nothing if there is no such process.
std::optional<uid_t> real_user_of(pid_t pid);

}  // namespace gpuden::guardd
