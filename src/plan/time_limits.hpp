#pragma once

#include "config/settings.hpp"
#include "host/host.hpp"

// The site's rules on how long a lease may last.
namespace gpuden::plan {

enum class Leaseholder { job, reservation };

// Throws if that is too long.
void check_length(sys::Duration length, Leaseholder holder, const config::Settings& settings);

// What was asked for, once it is checked, or else the site's default.
std::optional<sys::Duration> settle_time_limit(std::optional<sys::Duration> asked, Leaseholder holder,
                                               const config::Settings& settings);

bool is_short(std::optional<sys::Duration> length, const config::Settings& settings);
// Those that the site keeps for such jobs: the host's last.
std::vector<host::GpuIndex> find_short_gpus(const host::Host& host, const config::Settings& settings);
std::string describe_short_gpus(const config::Settings& settings);

}  // namespace gpuden::plan
