#pragma once

#include "config/settings.hpp"
#include "grant/scheduler.hpp"
#include "site/hooks.hpp"

// What an admin is given to set a scheduler up with.
namespace gpuden::site {

struct WrittenHook {
  Hook hook;
  std::string gpuden;  // the path that it calls
  bool everyone_can_run_gpuden = false;
};

// Into the working folder. It replaces no file but a hook of gpuden's own.
WrittenHook write_hook(const grant::Scheduler& scheduler);

struct Inventory {
  std::string text;
  std::map<host::GpuIndex, std::string> left_out;  // and why
  std::string steps;                               // where the text itself can have no comments
};

Inventory take_inventory(const grant::Scheduler& scheduler, const host::Host& host,
                         const config::Settings& settings);

}  // namespace gpuden::site
