#pragma once

namespace gpuden::hold {

// Moves this process to where systemd does not end it when its user logs out: the guard's shelter, or a scope
// of the user's own systemd. False if there is no such place.
bool escape_logout();

}  // namespace gpuden::hold
