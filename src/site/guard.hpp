#pragma once

#include "config/settings.hpp"
#include "guard/rules.hpp"
#include "host/machine.hpp"

namespace gpuden::site {

// What the rules were last made from, for a boot with a slip in the settings.
constexpr const char* kLastGoodSettings = "/var/lib/gpuden/settings.json";

// What the guard is to enforce on this host, as root sees it.
guard::Rules make_guard_rules(host::Machine& machine, const host::Host& host,
                              const config::Settings& settings);

// Both are for root, and can be repeated. A failed installation is undone.
void install_guard();
void uninstall_guard();

}  // namespace gpuden::site
