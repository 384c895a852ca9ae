#include "reserve/stored_booking.hpp"

#include "state/submitted.hpp"
#include "sys/error.hpp"
#include "sys/process.hpp"

namespace gpuden::reserve {

StoredBooking::StoredBooking(const ledger::RunningJob& booking, const state::Observation& seen)
    : description_{.id = booking.info.id,
                   .host = sys::printable(sys::host_name()),
                   .options = {.terms = booking.info.terms, .note = booking.info.note},
                   .booked = store::BookedTime{sys::to_date(booking.start), sys::boot_id()},
                   .sandbox = state::name_own_sandbox()} {
  for (const host::GpuIndex gpu : state::from_ledger_keys(seen.host, booking.gpus))
    description_.options.request.gpu_ids.push_back(seen.host.at(gpu).lasting_name());
  if (!store::Store::has_a_place(seen.environment)) return;
  bookings_.emplace(store::Store(seen.environment)).write(description_);
}

void StoredBooking::follow(const ledger::ControlMessage& obeyed) {
  if (obeyed.kind == ledger::ControlMessage::Kind::cancel) return remove();
  auto& length = description_.options.terms.limit;
  if (obeyed.kind != ledger::ControlMessage::Kind::extend || !length || !bookings_) return;
  *length += sys::Duration(obeyed.amount);
  try {
    bookings_->write(description_);
  } catch (const sys::Error&) {
    // After a reboot it has its old length.
  }
}

void StoredBooking::conclude() const {
  const sys::Time start = sys::from_date(description_.booked.value_or(store::BookedTime{}).start);
  const bool is_over = sys::passed(start + description_.options.terms.limit.value_or(sys::Duration{}) - 1s);
  if (is_over || sys::is_shutting_down() == false) remove();
}

void StoredBooking::remove() const {
  if (bookings_) bookings_->remove(description_.id);
}

bool forget_stored_booking(const std::string& id) {
  const sys::Environment environment = sys::current_environment();
  if (!store::Store::has_a_place(environment)) return false;
  const store::Bookings bookings{store::Store(environment)};
  const bool is_stored = sys::contains(bookings.ids(), id);
  if (is_stored) bookings.remove(id);
  return is_stored;
}

}  // namespace gpuden::reserve
