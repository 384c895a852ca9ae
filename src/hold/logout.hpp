#pragma once

#include <optional>
#include <string>

// Whether systemd would end a detached process when its user logs out.
namespace gpuden::hold {

enum class Logout {
  is_harmless,
  needs_own_scope,  // the session's processes are killed, but the user's own systemd stays
  needs_lingering,  // that would be stopped too
};

Logout foresee_logout();
// Whether the text of logind's settings, drop-ins last, has it kill this user's sessions.
bool kills_sessions_of(std::string_view user, std::string_view settings);

}  // namespace gpuden::hold
