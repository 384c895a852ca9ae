#pragma once

#include "backend/naming.hpp"
#include "sys/text.hpp"

namespace gpuden::backend {

struct Cancellable {
  JobName name;
  bool is_reservation = false;  // or a booking
};

// These check every name before anything is ended.
std::vector<Cancellable> find_own_jobs(const Strings& typed);
// All of the user's, without names.
std::vector<Cancellable> find_own_reservations(const Strings& typed);
// Without reservations, and without the job that the caller is in.
std::vector<Cancellable> find_all_own_jobs();

// Returns once all have ended, and their results are stored.
void cancel(const std::vector<Cancellable>& jobs, const std::string& reason);
// For a booking that could not be restored after a reboot. False for any other id.
bool drop_unrestored_booking(const std::string& id);

}  // namespace gpuden::backend
