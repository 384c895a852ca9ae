#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "sys/fd.hpp"

// The ledger's medium: names in the kernel's abstract socket namespace, below "gpuden/1/".
namespace gpuden::ledger {

constexpr std::size_t kLongestName = 98;

// Takes the name atomically, or returns no descriptor if someone has it.
sys::Fd bind_name(std::string_view name);
// Lets others connect, and makes the calling process the one that the kernel names as the owner.
void listen_on(int fd);

struct Owner {
  std::optional<uid_t> uid;
  std::optional<pid_t> pid;
};

// A look at a name. The connection becomes readable when the owner answers or lets go.
struct Contact {
  bool held = false;
  sys::Fd connection;  // none if the owner's backlog is full

  [[nodiscard]] Owner owner() const;
};
Contact contact(std::string_view name);
// For looking at many names: the socket that a free name has refused is kept for the next.
Contact contact(std::string_view name, sys::Fd& unconnected);

// The names that are bound. The kernel may skip some while others change, so this proves nothing free.
void for_each_name(const std::function<void(std::string_view)>& visit);

}  // namespace gpuden::ledger
