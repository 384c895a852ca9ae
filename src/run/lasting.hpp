#pragma once

#include "run/events.hpp"

// What is about to be detached must outlast its user's logout, and come back after a reboot. These throw if
// it would not outlast the logout.
namespace gpuden::run {

void prepare_job_to_last(const std::string& working_folder, const Listener& listener);
void prepare_reservation_to_last(const Listener& listener);
// Where the system's unit will not restore a user who lingers, it gives their own systemd one.
void install_users_restorer(const Listener& listener);

}  // namespace gpuden::run
