#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/selector.hpp"

// The admin's way to empty GPUs. It is a settings file, so it outlasts a reboot, and waiting jobs follow it.
namespace gpuden::admin {

// An empty list means all GPUs. That needs no driver, which may be half upgraded.
void drain(const std::vector<config::Selector>& gpus, const std::string& note, std::optional<time_t> from);
// Until the drain has begun, and none of these has a lease.
void await_empty(const std::vector<config::Selector>& gpus,
                 const std::function<void(const std::string&)>& tell);
enum class Undone { nothing, all, all_but_single_gpus };
// An empty list means the drain of the whole host if there is one, and otherwise all the others.
Undone undo_drain(const std::vector<config::Selector>& gpus);

}  // namespace gpuden::admin
