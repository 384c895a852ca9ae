#pragma once

#include "ledger/control.hpp"
#include "state/observation.hpp"
#include "store/bookings.hpp"

namespace gpuden::reserve {

// A booking's file, which its holder keeps up to date. Without a home there is none.
class StoredBooking {
 public:
  StoredBooking(const ledger::RunningJob& booking, const state::Observation& seen);

  void follow(const ledger::ControlMessage& obeyed);
  // When its holder ends. A shutdown leaves the file.
  void conclude() const;
  void remove() const;

 private:
  std::optional<store::Bookings> bookings_;
  store::Description description_;
};

// For its owner, who has given it back. False if there is no such file.
bool forget_stored_booking(const std::string& id);

}  // namespace gpuden::reserve
