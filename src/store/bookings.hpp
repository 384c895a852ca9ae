#pragma once

#include "store/store.hpp"

namespace gpuden::store {

// The user's bookings, as far as they must outlast a reboot. Each is a description in a file of its own.
class Bookings {
 public:
  explicit Bookings(const Store& store) : path_(store.path() + "/bookings") {}

  void write(const Description& booking) const;
  void remove(const std::string& id) const;
  [[nodiscard]] Strings ids() const { return list_job_ids(path_); }
  // Throws if it is damaged.
  [[nodiscard]] Description read(const std::string& id) const;

 private:
  std::string path_;
};

}  // namespace gpuden::store
