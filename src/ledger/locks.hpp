#pragma once

#include <cstdint>
#include <vector>

#include "sys/fd.hpp"
#include "sys/text.hpp"

// The ledger's names stop at a network namespace. These locks carry a lease beyond it.
//
// A lock belongs to a file's inode, so it is seen in every container that has the same file. Each name has a
// range of bytes in such files, and in that range each network namespace has one byte. A job that has bound a
// name puts a read lock on its own namespace's byte, and only then looks for a lock on any other. So of two
// jobs in different namespaces at least one sees the other, and lets go. Jobs of one namespace share the
// byte, and the ledger decides between them. Read locks need only read access, and last until the last copy
// of their descriptors closes, so a crash leaves nothing behind.
namespace gpuden::ledger {

class Locks {
 public:
  // Opens the files that containers with these GPUs may have in common.
  explicit Locks(const Strings& gpus);

  void post(std::string_view name) const;
  [[nodiscard]] bool is_posted_elsewhere(std::string_view name) const;

  // Descriptors that keep what was posted, and that a job can inherit.
  [[nodiscard]] std::vector<sys::Fd> keep() &&;

 private:
  std::vector<sys::Fd> files_;
  std::uint32_t own_namespace_;
};

}  // namespace gpuden::ledger
