#include "render/phrases.hpp"

#include "config/calendar.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using config::format_duration;
using state::GpuState;
using state::GpuStatus;
using state::HostState;
using state::Job;

std::string describe_outside_use(const GpuStatus& status) {
  if (status.tenants.empty()) return "outside gpuden: memory in use";
  const state::Tenant& first = status.tenants[0];
  std::string text = "outside gpuden: ";
  if (first.user) text += first.user->name + ", ";
  text += format("pid {}", first.process.pid);
  if (status.tenants.size() > 1) text += format(" +{}", status.tenants.size() - 1);
  return text;
}

std::string describe_holder(const HostState& state, const GpuStatus& status) {
  const Job& job = state.jobs[status.holders.front()];
  if (job.is_in_other_container) return "leased in another container";
  std::vector<std::string> parts{owner_name(job)};
  if (!job.info.is_reservation) {
    if (job.age) parts.push_back(format_duration(*job.age));
    if (!job.info.program.empty()) parts.push_back(job.info.program);
  }
  if (state.jobs[status.holders.back()].info.is_reservation) parts.emplace_back("reserved");
  if (job.time_left) parts.push_back(format_duration(*job.time_left) + " left");
  return sys::join(parts, ", ");
}

std::string describe_sharers(const HostState& state, const GpuStatus& status) {
  std::vector<std::string> users;
  config::Bytes declared = 0;
  for (const state::JobPosition holder : status.holders) {
    const Job& job = state.jobs[holder];
    declared += job.info.share.value_or(0);
    if (!sys::contains(users, owner_name(job))) users.push_back(owner_name(job));
  }
  return format("{} {} {}", sys::join(users, ", "), users.size() == 1 ? "shares" : "share",
                config::format_size(declared));
}

std::string find_drain_note(const HostState& state) {
  std::vector<std::string> notes;
  for (const GpuStatus& status : state.statuses) {
    const std::string note = status.drain_note.value_or("");
    if (!note.empty() && !sys::contains(notes, note)) notes.push_back(note);
  }
  return sys::join(notes, "; ");
}

std::string describe_free_gpu(const HostState& state, const host::Gpu& gpu) {
  for (const state::Booking& booking : state.bookings) {
    if (!sys::contains(booking.gpus, gpu.index)) continue;
    const std::string owner = booking.user ? booking.user->name : "unknown";
    if (booking.starts_in <= sys::Duration{}) return "booked by " + owner;
    return format("free, booked by {} in {}", owner, format_duration(booking.starts_in));
  }
  return gpu.drives_display() ? "free, has a display" : "free";
}

std::string describe_reason(policy::Reason reason, const HostState& state) {
  switch (reason) {
    case policy::Reason::gpus_held:
      return "waits for GPUs that are held";
    case policy::Reason::cpus_held:
      return "waits for CPUs that are held";
    case policy::Reason::outside_use:
      return "waits for GPUs that are used outside gpuden";
    case policy::Reason::users_limit:
      return "waits since " + describe_limit(state);
    case policy::Reason::jobs_ahead:
      return "waits for the jobs ahead";
    case policy::Reason::booked:
      return "waits for a booking, before which it might not end";
    case policy::Reason::drained:
      return "waits for GPUs that are " + describe_drain(find_drain_note(state));
    case policy::Reason::stopped:
      break;
  }
  return "is stopped, so others pass it";
}

}  // namespace

std::string name_gpus(const std::vector<host::GpuIndex>& gpus) {
  if (gpus.empty()) return "no GPU";
  return format("{} {}", gpus.size() > 1 ? "GPUs" : "GPU", host::list_indices(gpus));
}

std::string owner_name(const Job& job) { return job.user ? job.user->name : "unknown"; }

std::string describe_gpu(const HostState& state, const host::Gpu& gpu) {
  const GpuStatus& status = state.status(gpu);
  switch (status.state) {
    case GpuState::leased:
      return describe_holder(state, status);
    case GpuState::shared:
      return describe_sharers(state, status);
    case GpuState::unavailable:
      return "unavailable: " + gpu.unusable_because.value_or("");
    case GpuState::excluded:
      return "excluded by " + status.excluded_by.value_or("");
    case GpuState::unmanaged:
      return describe_outside_use(status);
    case GpuState::drained:
      return describe_drain(status.drain_note.value_or(""));
    case GpuState::free:
      break;
  }
  return describe_free_gpu(state, gpu);
}

std::string describe_gpu_for(const Job& waiter, const HostState& state, const host::Gpu& gpu) {
  if (const auto& note = state.status(gpu).drain_note) return describe_drain(*note);
  if (state.status(gpu).state == GpuState::free) {
    if (state.is_kept_from(waiter, gpu.index)) return "kept for a job in the queue";
    if (waiter.prospect && waiter.prospect->reason == policy::Reason::users_limit)
      return "free, but beyond your limit";
  }
  return describe_gpu(state, gpu);
}

std::string describe_limit(const HostState& state) {
  return format("this host allows each user {} at a time",
                sys::counted(state.gpus_per_user.value_or(0), "GPU"));
}

std::string describe_prospect(const state::Prospect& prospect, const HostState& state) {
  if (!prospect.reason) return "is about to start";
  std::string text = describe_reason(*prospect.reason, state);
  if (prospect.starts_within)
    text += ", and starts within " +
            format_duration(std::max<sys::Duration>(*prospect.starts_within, std::chrono::seconds(1)));
  return text;
}

std::string describe_counts(const ledger::SweepCounts& counts, bool has_ended) {
  const std::string ended = format("{} ok, {} failed", counts.succeeded, counts.failed);
  if (!has_ended) return format("{}, {} running, {} to go", ended, counts.running, counts.to_go);
  return counts.to_go == 0 ? ended : format("{}, {} not run", ended, counts.to_go);
}

std::string describe_drain(const std::string& note) { return note.empty() ? "drained" : "drained: " + note; }

std::optional<time_t> start_of(const state::Booking& booking, const HostState& state) {
  if (!state.time) return std::nullopt;
  return std::chrono::round<std::chrono::seconds>(std::chrono::duration<double>(*state.time) +
                                                  booking.starts_in)
      .count();
}

}  // namespace gpuden::render
