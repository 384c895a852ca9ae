#pragma once

#include <functional>
#include <string>

#include "guard/rules.hpp"

// Root's eyes under the guard, where users cannot open the GPUs to look.
namespace gpuden::jobs {

// From the host and the site's settings as they are now.
guard::Rules survey_for_guard();
void write_guard_rules();
// Keeps those up to date, and gives NVML's report to whoever connects to the socket that systemd has passed.
[[noreturn]] void keep_lookout(const std::function<void(std::string_view)>& complain);

}  // namespace gpuden::jobs
