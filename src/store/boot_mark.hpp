#pragma once

#include "store/store.hpp"
#include "sys/fd.hpp"

namespace gpuden::store {

// Whether the user's jobs have been restored since this host or container was started.
class BootMark {
 public:
  explicit BootMark(const Store& store);

  [[nodiscard]] bool is_set() const;
  // Keeps a second restorer from passing the first, unless that one hangs.
  [[nodiscard]] sys::Fd lock() const;
  void set() const;

 private:
  std::string folder_;
  std::string host_;  // which starts the names of this host's marks
  std::string name_;
};

}  // namespace gpuden::store
