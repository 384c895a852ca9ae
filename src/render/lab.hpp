#pragma once

#include <set>

#include "render/phrases.hpp"
#include "state/host_report.hpp"
#include "sys/text.hpp"

// The status of several hosts.
namespace gpuden::render {

std::string lab_text(const std::vector<state::HostReport>& reports, std::size_t width);
std::string lab_json(const std::vector<state::HostReport>& reports);

// What the page has in common with these.
Strings list_free_gpus(const HostStatus& host);
std::size_t count_waiting(const HostStatus& host);
std::set<std::string> list_outside_users(const GpuStatus& gpu);
// "Free: 2 GPUs on gpu1, 1 GPU on gpu3."
std::string say_where_free(const std::vector<state::HostReport>& reports);

}  // namespace gpuden::render
