#pragma once

#include "state/host_status.hpp"
#include "sys/json_fields.hpp"

// How a HostStatus is spelt in JSON, both ways.

namespace gpuden::policy {
NLOHMANN_JSON_SERIALIZE_ENUM(Reason, {{Reason::gpus_held, "gpus"},
                                      {Reason::cpus_held, "cpus"},
                                      {Reason::outside_use, "outside_use"},
                                      {Reason::users_limit, "user_limit"},
                                      {Reason::jobs_ahead, "turn"},
                                      {Reason::stopped, "stopped"},
                                      {Reason::held, "held"},
                                      {Reason::named_reservation, "reservation"},
                                      {Reason::giving_way, "giving_way"},
                                      {Reason::booked, "booking"},
                                      {Reason::drained, "drain"}})
}  // namespace gpuden::policy

namespace gpuden::ledger {
GPUDEN_JSON_FIELDS(SweepCounts, succeeded, failed, running, to_go)
}  // namespace gpuden::ledger

namespace gpuden::state {

NLOHMANN_JSON_SERIALIZE_ENUM(JobState, {{JobState::running, "running"}, {JobState::waiting, "waiting"}})
NLOHMANN_JSON_SERIALIZE_ENUM(GpuState, {{GpuState::unknown, "unknown"},
                                        {GpuState::free, "free"},
                                        {GpuState::kept, "kept"},
                                        {GpuState::leased, "leased"},
                                        {GpuState::shared, "shared"},
                                        {GpuState::unmanaged, "unmanaged"},
                                        {GpuState::excluded, "excluded"},
                                        {GpuState::unavailable, "unavailable"},
                                        {GpuState::drained, "drained"}})

GPUDEN_JSON_FIELDS(Wants, gpus, among, cpus)
GPUDEN_JSON_FIELDS(JobStatus, id, uid, user, pid, state, gpus, cpus, note, program, age_seconds, reservation,
                   seconds_left, share_bytes, memory_used_bytes, exceeds_share, inside, in_other_container,
                   sweep, line, wants, place, waits_for, starts_within_seconds, resumable, giving_way,
                   in_the_way, set_aside)
GPUDEN_JSON_FIELDS(ProcessStatus, pid, memory_bytes, user, job)
GPUDEN_JSON_FIELDS(GpuStatus, index, vendor, pci, uuid, model, state, parent, integrated, reason, drain, job,
                   idle, memory_total_bytes, memory_used_bytes, load_percent, display, processes, kept_for,
                   drain_in_seconds, longest_job_seconds)
GPUDEN_JSON_FIELDS(SweepStatus, id, user, name, counts)
GPUDEN_JSON_FIELDS(BookingStatus, id, user, gpus, start, starts_in_seconds, seconds, note)
GPUDEN_JSON_FIELDS(HostStatus, host, time, gpus, jobs, sweeps, bookings)

}  // namespace gpuden::state
