#pragma once

#include "state/host_status.hpp"

// The words that all views have for a GPU or a job.
namespace gpuden::render {

using state::GpuStatus;
using state::HostStatus;
using state::JobStatus;

std::string name_of(state::GpuState state);
// "GPU 2", "GPUs 0,1", "no GPU".
std::string name_gpus(const std::vector<host::GpuIndex>& gpus);
std::string index_of(const GpuStatus& gpu);
// Without the vendor's name.
std::string model_of(const GpuStatus& gpu);
// Of a job, a process, a sweep or a booking.
std::string owner_name(const auto& owned) { return owned.user.empty() ? "unknown" : owned.user; }

// "free", "USER, 2h10m, python, 50m left", "outside gpuden: USER, pid 4711".
std::string describe_gpu(const HostStatus& host, const GpuStatus& gpu);
// The same as one waiting job sees it.
std::string describe_gpu_for(const JobStatus& waiter, const HostStatus& host, const GpuStatus& gpu);
const state::BookingStatus* find_next_booking(const HostStatus& host, const GpuStatus& gpu);
// "booked by USER in 2h"
std::string describe_booking(const state::BookingStatus& booking);

// Completes "it ...": "waits for GPUs that are held, and starts within 2h".
std::string describe_prospect(const JobStatus& waiter, const HostStatus& host);
// "this host allows each user 2 GPUs at a time"
std::string describe_limit(const JobStatus& waiter);
// "8 ok, 1 failed, 4 running, 17 to go"
std::string describe_counts(const ledger::SweepCounts& counts, bool has_ended);
// "drained: THE ADMIN'S NOTE"
std::string describe_drain(const std::string& note);
// A date or, in a snapshot, "in 2h".
std::string describe_start(const state::BookingStatus& booking);

}  // namespace gpuden::render
