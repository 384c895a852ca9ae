#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "sys/clock.hpp"

namespace gpuden::config {

using Bytes = std::uint64_t;
constexpr Bytes kMiB = Bytes{1} << 20;
constexpr Bytes kGiB = Bytes{1} << 30;

int parse_count(std::string_view text, int smallest);
// "10G", "10GiB", "10gb", "1.5 G". Every unit is binary, as on a GPU's label.
Bytes parse_size(std::string_view text);
// "90" (seconds), "90m", "1h30m", "0.5s", "1:30:00", "2-12:00:00".
sys::Duration parse_duration(std::string_view text);
// For stored jobs and for hook.wait, whose formats have seconds as the default unit.
std::string with_seconds_if_bare(std::string_view text);

std::string format_size(Bytes size);
// The two largest units: "45s", "3m05s", "2h10m", "3d04h".
std::string format_duration(sys::Duration span);

// Below this, gpuden's own processes would be killed.
constexpr Bytes kLeastHostMemory = 32 * kMiB;
Bytes parse_host_memory(std::string_view text);

}  // namespace gpuden::config
