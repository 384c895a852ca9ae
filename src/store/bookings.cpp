#include "store/bookings.hpp"

#include <unistd.h>

#include "history/store.hpp"
#include "sys/files.hpp"

namespace gpuden::store {

void Bookings::write(const Description& booking) const {
  history::make_own_folder(path_);
  sys::replace_file(path_ + "/" + booking.id, encode(booking), 0600);
}

void Bookings::remove(const std::string& id) const { unlink((path_ + "/" + id).c_str()); }

Description Bookings::read(const std::string& id) const {
  return decode(sys::read_small_file(path_ + "/" + id), Reading::without_environment);
}

}  // namespace gpuden::store
