#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sys/fd.hpp"
#include "sys/text.hpp"

// The ledger's medium: names in the kernel's abstract socket namespace, below "gpuden/1/".
namespace gpuden::ledger {

constexpr std::size_t kLongestName = 98;
// Where a job inherits its lease: far above the numbers that scripts redirect and so close.
constexpr int kFirstLeaseDescriptor = 300;

// Takes the name atomically, or returns no descriptor if someone has it.
sys::Fd bind_name(std::string_view name);
// Lets others connect, and makes the calling process the one that the kernel names as the owner.
void listen_on(int fd);

// Empty for a descriptor that has none in the ledger.
std::string name_of(int fd);
// Whether it is bound to a GPU's name, in whichever pool.
bool is_gpu_name(int fd);

struct Owner {
  std::optional<uid_t> uid;
  std::optional<pid_t> pid;
};

Owner owner_of(int connection);
// For a name that cannot be connected to, since its backlog is full. It has no pid, and before Linux 5.3 no
// uid.
Owner owner_of_listener(std::string_view name);

// A look at a name. The connection becomes readable when the owner answers or lets go.
struct Contact {
  bool held = false;
  sys::Fd connection;  // none if the owner's backlog is full

  [[nodiscard]] Owner owner() const { return owner_of(connection.get()); }
};
Contact contact(std::string_view name);
// For looking at many names: the socket that a free name has refused is kept for the next.
Contact contact(std::string_view name, sys::Fd& unconnected);

// The names that are bound. The kernel may skip some while others change, so this proves nothing free.
void for_each_name(const std::function<void(std::string_view)>& visit);

// The sockets whose names start like this, as /proc/PID/fd shows them.
Strings find_sockets(std::string_view prefix);

}  // namespace gpuden::ledger
