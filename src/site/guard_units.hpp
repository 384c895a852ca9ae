#pragma once

#include <map>
#include <string>

namespace gpuden::site {

// A template, which the guard's scopes start. It is not enabled.
constexpr const char* kSessionUnit = "gpuden-session@.service";
constexpr const char* kSessionPamFile = "/etc/pam.d/gpuden-session";
constexpr const char* kSessionPamRules =
    R"(# For gpuden-session@.service, which keeps a user logged in while their jobs run. It authenticates nobody.
auth required pam_deny.so
account required pam_permit.so
session required pam_systemd.so class=background
)";

// The guard's systemd units, by name. The paths must need no quoting.
std::map<std::string, std::string> make_guard_units(const std::string& gpuden, const std::string& guard);

}  // namespace gpuden::site
