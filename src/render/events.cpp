#include "render/events.hpp"

#include "plan/need.hpp"
#include "render/phrases.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

Strings lines_of(const run::Notice& notice) { return {notice.text}; }

Strings lines_of(const run::Moved& moved) {
  return {format("waiting for {}, place {} in the queue", plan::name_counts(moved.gpu_count, moved.cpu_count),
                 moved.place)};
}

bool may_wait_for_own_lease(const run::Standing& standing) {
  const HostStatus& host = standing.host;
  return host.is_seen_from_container && std::ranges::any_of(host.jobs, &JobStatus::in_other_container);
}

Strings lines_of(const run::Queued& queued) {
  const JobStatus& job = queued.standing.job;
  Strings lines = lines_of(run::Moved{job.wanted().gpus, job.wanted().cpus, job.place.value_or(0)});
  if (const auto within = job.starts_within_seconds; within && *within > sys::Duration{})
    lines[0] += "; it starts within " + config::format_duration(*within);
  lines.push_back(describe_obstacles(queued.standing));
  if (may_wait_for_own_lease(queued.standing))
    lines.emplace_back(
        "if a job has started this container, pass GPUDEN_JOB into it, as with docker run -e GPUDEN_JOB");
  return lines;
}

Strings lines_of(const run::Started& started) {
  std::string line = format("job {}: {}", started.id, name_gpus(started.gpus));
  if (started.model) line += format(" ({})", *started.model);
  line += ", " + (started.cpus.empty() ? sys::counted(started.threads, "thread")
                                       : "CPUs " + sys::format_ranges(started.cpus));
  if (started.terms.limit) line += ", time limit " + config::format_duration(*started.terms.limit);
  return {line};
}

// Neighbours with the same holder are named together.
Strings describe_candidates(const run::Standing& standing) {
  std::vector<std::pair<std::string, std::vector<host::GpuIndex>>> groups;
  const state::Wants wants = standing.job.wanted();
  for (const auto index : wants.among) {
    const std::string holder = describe_gpu_for(standing.job, standing.host, standing.host.at(index));
    if (groups.empty() || groups.back().first != holder) groups.emplace_back(holder, 0);
    groups.back().second.push_back(index);
  }
  Strings parts;
  for (const auto& [holder, gpus] : groups) parts.push_back(format("{}: {}", name_gpus(gpus), holder));
  return parts;
}

}  // namespace

Strings describe(const run::Event& event) {
  return std::visit([](const auto& each) { return lines_of(each); }, event);
}

std::string describe_obstacles(const run::Standing& standing) {
  const auto reason = standing.job.waits_for;
  if (reason == policy::Reason::users_limit) return describe_limit(standing.job);
  if (reason == policy::Reason::held) return "it is held; `gpuden hold --undo` lets it start";
  Strings parts = describe_candidates(standing);
  if (reason == policy::Reason::booked)
    parts.emplace_back("a job starts on a booked GPU only if its -t ends first");
  if (reason == policy::Reason::giving_way || reason == policy::Reason::named_reservation ||
      standing.job.set_aside)
    parts.push_back("it " + describe_prospect(standing.job, standing.host));
  if (standing.job.wanted().cpus == 0) return sys::join(parts, "; ");
  for (const JobStatus& job : standing.host.jobs) {
    const bool has_same_cpus = !job.cpus.empty() && job.cpu_pool == standing.job.cpu_pool;
    if (has_same_cpus) parts.push_back(format("CPUs {}: {}", sys::format_ranges(job.cpus), owner_name(job)));
  }
  if (reason == policy::Reason::jobs_ahead) parts.emplace_back("what is free is kept for a job in the queue");
  return sys::join(parts, "; ");
}

std::string describe_failure(const std::exception& error) {
  std::string help;
  if (const auto* ours = dynamic_cast<const sys::Error*>(&error)) help = ours->help();
  if (const auto* busy = dynamic_cast<const run::Busy*>(&error)) help = describe_obstacles(busy->standing());
  const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
  std::string text = format("gpuden: {}\n", lacks_memory ? "out of memory" : sys::printable(error.what()));
  for (const auto line : sys::lines_in(help))
    text += line.empty() ? "\n" : format("  {}\n", sys::printable(line));
  return text;
}

}  // namespace gpuden::render
