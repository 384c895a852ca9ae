#pragma once

#include "grant/scheduler.hpp"
#include "run/events.hpp"
#include "run/exports.hpp"
#include "sys/text.hpp"

// What an installed hook does.
namespace gpuden::run {

// For a scheduler that reads the job's variables from its hook.
Exports export_hooks_grant(const grant::Scheduler& scheduler);
// For one whose hook starts the job.
[[noreturn]] void become_hooked_job(const grant::Scheduler& scheduler, const Strings& arguments,
                                    const Listener& listener);

// Tells the scheduler of the failure, where it has a way to hear of one.
void report_to_scheduler(const grant::Scheduler& scheduler, const std::exception& failure);

}  // namespace gpuden::run
