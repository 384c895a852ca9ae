#pragma once

#include <optional>
#include <string>

#include "sys/text.hpp"

namespace gpuden::hold {

enum class AtStake { process, shared_memory_too };

// Makes the user linger, if logind would otherwise end what is detached now, or empty its /dev/shm. It
// returns what to tell the user of that, and throws if it cannot.
std::optional<std::string> linger_if_needed(AtStake at_stake);
bool is_lingering();

// Moves this process to where systemd does not end it when its user logs out: the guard's shelter, or a scope
// of the user's own systemd. False if there is no such place.
bool escape_logout();

// About a Kerberos ticket that ends at logout. It throws if one of these folders needs the ticket.
std::optional<std::string> check_kerberos_ticket(const Strings& folders);

}  // namespace gpuden::hold
