#include "render/phrases.hpp"

#include "config/calendar.hpp"
#include "render/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using config::format_duration;
using state::GpuState;

std::string describe_outside_use(const GpuStatus& gpu) {
  const auto processes = gpu.known_processes();
  if (processes.empty()) return "outside gpuden: memory in use";
  std::string text = "outside gpuden: ";
  if (!processes[0].user.empty()) text += processes[0].user + ", ";
  text += format("pid {}", processes[0].pid);
  if (processes.size() > 1) text += format(" +{}", processes.size() - 1);
  return text;
}

std::string describe_holder(const HostStatus& host, const GpuStatus& gpu) {
  const JobStatus& job = host.jobs[gpu.holders.front()];
  if (job.in_other_container) return "leased in another container";
  Strings parts{owner_name(job)};
  if (!job.reservation) {
    if (job.age_seconds) parts.push_back(format_duration(*job.age_seconds));
    if (!job.program.empty()) parts.push_back(job.program);
  }
  if (host.jobs[gpu.holders.back()].reservation) parts.emplace_back("reserved");
  if (job.seconds_left) parts.push_back(format_duration(*job.seconds_left) + " left");
  return sys::join(parts, ", ");
}

std::string describe_sharers(const HostStatus& host, const GpuStatus& gpu) {
  Strings users;
  config::Bytes declared = 0;
  for (const state::JobPosition holder : gpu.holders) {
    const JobStatus& job = host.jobs[holder];
    declared += job.share_bytes.value_or(0);
    if (!sys::contains(users, owner_name(job))) users.push_back(owner_name(job));
  }
  return format("{} {} {}", sys::join(users, ", "), users.size() == 1 ? "shares" : "share",
                config::format_size(declared));
}

std::string find_drain_note(const HostStatus& host) {
  Strings notes;
  for (const GpuStatus& gpu : host.gpus) {
    const std::string note = gpu.drain.value_or("");
    if (!note.empty() && !sys::contains(notes, note)) notes.push_back(note);
  }
  return sys::join(notes, "; ");
}

std::string describe_free_gpu(const HostStatus& host, const GpuStatus& gpu) {
  if (const auto* booking = find_next_booking(host, gpu))
    return (booking->has_begun() ? "" : "free, ") + describe_booking(*booking);
  if (gpu.drain_in_seconds) return "free, drained in " + format_duration(*gpu.drain_in_seconds);
  if (gpu.longest_job_seconds)
    return "free, for jobs with -t up to " + format_duration(*gpu.longest_job_seconds);
  return gpu.drives_display ? "free, has a display" : "free";
}

const JobStatus* find_job(const HostStatus& host, const std::string& id) {
  const auto found = std::ranges::find(host.jobs, id, &JobStatus::id);
  return found == host.jobs.end() ? nullptr : &*found;
}

std::string name_jobs(const HostStatus& host, const Strings& ids) {
  Strings names;
  for (const std::string& id : ids) {
    const JobStatus* job = find_job(host, id);
    names.push_back(job != nullptr ? format("{} of {}", job->label(), owner_name(*job)) : id);
  }
  return sys::join(names, " and ");
}

std::string describe_held_gpus(const JobStatus& waiter, const HostStatus& host) {
  std::string text = "waits for GPUs that are held";
  if (!waiter.in_the_way.empty()) text += format("; {} is in its way", name_jobs(host, waiter.in_the_way));
  if (waiter.set_aside)
    text += "; it keeps no GPU, since it needs one that has long been in use without a time limit";
  return text;
}

std::string describe_drains(const HostStatus& host) {
  const bool has_begun =
      std::ranges::any_of(host.gpus, [](const GpuStatus& gpu) { return gpu.drain.has_value(); });
  if (!has_begun) return "waits for a drain, before which it might not end";
  return "waits for GPUs that are " + describe_drain(find_drain_note(host));
}

std::string describe_reason(policy::Reason reason, const JobStatus& waiter, const HostStatus& host) {
  switch (reason) {
    case policy::Reason::gpus_held:
      return describe_held_gpus(waiter, host);
    case policy::Reason::giving_way:
      return format("waits for {} to give way", name_jobs(host, waiter.in_the_way));
    case policy::Reason::held:
      return "is held, so others pass it";
    case policy::Reason::named_reservation:
      return "waits for the booking that it names";
    case policy::Reason::cpus_held:
      return "waits for CPUs that are held";
    case policy::Reason::outside_use:
      return "waits for GPUs that are used outside gpuden";
    case policy::Reason::users_limit:
      return "waits since " + describe_limit(waiter);
    case policy::Reason::jobs_ahead:
      return "waits for the jobs ahead";
    case policy::Reason::booked:
      return "waits for a booking, before which it might not end";
    case policy::Reason::drained:
      return describe_drains(host);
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

std::string name_of(GpuState state) { return Json(state); }

std::string index_of(const GpuStatus& gpu) {
  return gpu.index ? std::to_string(config::number(*gpu.index)) : "?";
}

std::string model_of(const GpuStatus& gpu) { return host::Gpu{.model = gpu.model}.short_name(); }

const state::BookingStatus* find_next_booking(const HostStatus& host, const GpuStatus& gpu) {
  for (const state::BookingStatus& booking : host.bookings) {
    if (gpu.is_among(booking.gpus)) return &booking;
  }
  return nullptr;
}

std::string describe_booking(const state::BookingStatus& booking) {
  const std::string text = "booked by " + owner_name(booking);
  return booking.has_begun() ? text : format("{} in {}", text, format_duration(booking.starts_in_seconds));
}

std::string describe_gpu(const HostStatus& host, const GpuStatus& gpu) {
  switch (gpu.state) {
    case GpuState::free:
      return describe_free_gpu(host, gpu);
    case GpuState::kept:
      return "kept for " + name_jobs(host, {gpu.kept_for});
    case GpuState::leased:
      return describe_holder(host, gpu);
    case GpuState::shared:
      return describe_sharers(host, gpu);
    case GpuState::unavailable:
      return "unavailable: " + gpu.reason.value_or("");
    case GpuState::excluded:
      return "excluded by " + gpu.excluded_by;
    case GpuState::unmanaged:
      return describe_outside_use(gpu);
    case GpuState::drained:
      return describe_drain(gpu.drain.value_or(""));
    case GpuState::unknown:
      break;
  }
  return name_of(gpu.state);
}

std::string describe_gpu_for(const JobStatus& waiter, const HostStatus& host, const GpuStatus& gpu) {
  if (gpu.drain) return describe_drain(*gpu.drain);
  if (gpu.state == GpuState::kept && gpu.kept_for != waiter.id) return "kept for a job in the queue";
  if (gpu.state != GpuState::free && gpu.state != GpuState::kept) return describe_gpu(host, gpu);
  if (waiter.waits_for == policy::Reason::users_limit) return "free, but beyond your limit";
  return describe_free_gpu(host, gpu);
}

std::string describe_limit(const JobStatus& waiter) {
  if (!waiter.gpu_limit) return "its user is at their limit of GPUs";
  return format("this host allows {} {} at a time", waiter.has_everyones_limit ? "each user" : "its user",
                sys::counted(*waiter.gpu_limit, "GPU"));
}

std::string describe_prospect(const JobStatus& waiter, const HostStatus& host) {
  if (!waiter.waits_for) return "is about to start";
  std::string text = describe_reason(*waiter.waits_for, waiter, host);
  if (const auto within = waiter.starts_within_seconds)
    text += ", and starts within " + format_duration(std::max<sys::Duration>(*within, 1s));
  return text;
}

std::string describe_counts(const ledger::SweepCounts& counts, bool has_ended) {
  const std::string ended = format("{} ok, {} failed", counts.succeeded, counts.failed);
  if (!has_ended) return format("{}, {} running, {} to go", ended, counts.running, counts.to_go);
  return counts.to_go == 0 ? ended : format("{}, {} not run", ended, counts.to_go);
}

std::string describe_drain(const std::string& note) { return note.empty() ? "drained" : "drained: " + note; }

std::string describe_start(const state::BookingStatus& booking) {
  return booking.start ? config::format_time(*booking.start)
                       : "in " + format_duration(booking.starts_in_seconds);
}

}  // namespace gpuden::render
