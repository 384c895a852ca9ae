#pragma once

#include <functional>
#include <string_view>

// Root's eyes under the guard, where users cannot open the GPUs to look.
namespace gpuden::admin {

using Complain = std::function<void(std::string_view)>;

// From the host as it is now, and the site's settings as they last were right.
void write_guard_rules(const Complain& complain);
// Keeps those up to date, and gives NVML's report to whoever connects to the socket that systemd has passed.
[[noreturn]] void keep_lookout(const Complain& complain);

}  // namespace gpuden::admin
