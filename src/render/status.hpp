#pragma once

#include "render/colour.hpp"
#include "render/phrases.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

std::string status_text(const HostStatus& host, std::size_t width);
std::string status_json(const HostStatus& host);

// What the other views in a terminal show too.
Strings sweep_and_booking_tables(const HostStatus& host, std::size_t width);
Colour colour_of(state::GpuState state);
std::string job_table(const HostStatus& host, std::size_t width);
// What someone may want to act on. The `recently_busy` are known not to be idle, whatever their load is just
// now.
std::string remarks(const HostStatus& host, std::size_t width,
                    const std::vector<host::GpuIndex>& recently_busy = {});

}  // namespace gpuden::render
