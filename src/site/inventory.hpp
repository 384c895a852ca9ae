#pragma once

#include "host/host.hpp"

namespace gpuden::site {

// This host's `gpus` as the scheduler's configuration, with the steps that load it as comments.
std::string make_inventory(std::string_view scheduler, const host::Host& host,
                           const std::vector<host::GpuIndex>& gpus, config::Bytes memory);

}  // namespace gpuden::site
