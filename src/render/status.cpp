#include "render/status.hpp"

#include <set>

#include "render/json.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using config::format_duration;
using config::format_size;
using state::GpuState;

std::string gpu_table(const HostStatus& host, std::size_t width) {
  if (host.gpus.empty()) return "No usable GPU on this machine.\n";
  std::vector<Row> rows;
  for (const auto& gpu : host.gpus) {
    const std::string used = gpu.memory_used_bytes ? format_size(*gpu.memory_used_bytes) : "-";
    const std::string memory =
        gpu.memory_total_bytes ? format("{}/{}", used, format_size(*gpu.memory_total_bytes)) : "-";
    const std::string load = gpu.load_percent ? format("{}%", *gpu.load_percent) : "-";
    rows.push_back(
        {{index_of(gpu), model_of(gpu), memory, load, describe_gpu(host, gpu)}, colour_of(gpu.state)});
  }
  return render_table({{"GPU", 3, true}, {"MODEL", 20}, {"MEMORY", 10, true}, {"LOAD", 4, true}, {"HOLDER"}},
                      rows, width);
}

std::string list_gpus(const auto& gpus) {
  std::vector<int> numbers;
  for (const auto index : gpus) numbers.push_back(config::number(index));
  return numbers.empty() ? "-" : sys::format_ranges(numbers);
}

std::string describe_gpus(const JobStatus& job) {
  if (!job.wants) return list_gpus(job.gpus);
  const bool takes_all = job.wants->gpus == std::ssize(job.wants->among);
  return takes_all ? list_gpus(job.wants->among)
                   : format("{} of {}", job.wants->gpus, list_gpus(job.wants->among));
}

std::string describe_work(const JobStatus& job) {
  const auto length = job.is_running() ? job.seconds_left : job.terms.limit;
  std::string text;
  if (job.inside) text += format("(in {}) ", *job.inside);
  if (job.resumable) text += job.giving_way ? "(giving way) " : "(resumable) ";
  if (job.share_bytes) text += format("({}) ", format_size(*job.share_bytes));
  if (length && !job.reservation)
    text += format("({} {}) ", format_duration(*length), job.is_running() ? "left" : "limit");
  text += length && job.reservation ? "reserved for " + format_duration(*length) : job.program;
  if (!job.note.empty()) text += ": " + job.note;
  return text;
}

Row describe_job(const JobStatus& job) {
  const std::string id = job.id.empty() ? "-" : job.id;
  const std::string pid = job.pid ? std::to_string(*job.pid) : "-";
  const char* waiting = job.waits_for == policy::Reason::held ? "held" : "waiting";
  const std::string state = job.place ? format("{} {}", waiting, *job.place) : "running";
  const std::string age = job.age_seconds ? format_duration(*job.age_seconds) : "-";
  return {{id, owner_name(job), pid, state, age, describe_gpus(job), describe_work(job)}};
}

// One line for each run of jobs in the table that have the same prospect.
std::string describe_prospects(const HostStatus& host, std::size_t width) {
  struct Run {
    std::string first;
    std::size_t more = 0;
    std::string prospect;
  };
  std::vector<Run> runs;
  for (const JobStatus& job : host.jobs) {
    if (job.is_running()) continue;
    std::string prospect = describe_prospect(job, host);
    if (!runs.empty() && runs.back().prospect == prospect) {
      ++runs.back().more;
    } else {
      runs.push_back({.first = job.label(), .prospect = std::move(prospect)});
    }
  }
  std::string text;
  for (const auto& [first, more, prospect] : runs) {
    const std::string others = more > 0 ? format(", like the next {},", more) : "";
    for (const auto& line : wrap(format("{}{} {}.", first, others, prospect), width)) text += line + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

// One process for each user who works on the GPU and has no lease of it.
std::vector<state::ProcessStatus> find_intruders(const HostStatus& host, const GpuStatus& gpu) {
  // A holder's own work may run elsewhere in the process tree: in a notebook, or a container.
  std::set<std::string> accounted;
  for (const state::JobPosition holder : gpu.holders) accounted.insert(host.jobs[holder].user);
  std::vector<state::ProcessStatus> intruders;
  for (const state::ProcessStatus& process : gpu.known_processes()) {
    const bool is_loose = process.job.empty() && !process.user.empty();
    if (is_loose && accounted.insert(process.user).second) intruders.push_back(process);
  }
  return intruders;
}

Strings list_remarks(const HostStatus& host, const std::vector<host::GpuIndex>& recently_busy) {
  Strings lines;
  std::map<std::string, std::vector<host::GpuIndex>> drained;  // by note
  for (const GpuStatus& gpu : host.gpus) {
    if (gpu.drain && gpu.index) drained[*gpu.drain].push_back(*gpu.index);
  }
  for (const auto& [note, gpus] : drained)
    lines.push_back(
        format("{} {} {}", name_gpus(gpus), gpus.size() > 1 ? "are" : "is", describe_drain(note)));
  std::map<sys::Duration, std::vector<host::GpuIndex>> coming;
  for (const GpuStatus& gpu : host.gpus) {
    if (gpu.drain_in_seconds && gpu.index) coming[*gpu.drain_in_seconds].push_back(*gpu.index);
  }
  for (const auto& [time, gpus] : coming)
    lines.push_back(format("{} will be drained in {}. Only jobs that end first start there.", name_gpus(gpus),
                           format_duration(time)));

  for (const GpuStatus& gpu : host.gpus) {
    if (gpu.idle == true && !gpu.is_among(recently_busy)) {
      const JobStatus& holder = host.jobs[gpu.holders.back()];
      lines.push_back(format("GPU {} is idle; {} has held it for {}.", index_of(gpu), owner_name(holder),
                             format_duration(holder.age_seconds.value_or(sys::Duration{}))));
    }
    for (const state::ProcessStatus& process : find_intruders(host, gpu)) {
      const std::string memory = process.memory_bytes ? ", " + format_size(*process.memory_bytes) : "";
      lines.push_back(format("GPU {} is used outside gpuden by {} (pid {}{}).", index_of(gpu), process.user,
                             process.pid, memory));
    }
  }

  for (const JobStatus& job : host.jobs) {
    if (job.exceeds_share != true) continue;
    lines.push_back(format("Job {} of {} uses {}, more than the {} that it declared.", job.id,
                           owner_name(job), format_size(job.memory_used_bytes.value_or(0)),
                           format_size(job.share_bytes.value_or(0))));
  }
  return lines;
}

bool is_part_of(const JobStatus& job, const state::SweepStatus& sweep) {
  return job.sweep == sweep.id && job.user == sweep.user;
}

std::string sweep_table(const HostStatus& host, std::size_t width) {
  std::vector<Row> rows;
  for (const state::SweepStatus& sweep : host.sweeps) {
    std::set<host::GpuIndex> gpus;
    std::string what = sweep.name;
    for (const JobStatus& job : host.jobs) {
      if (!is_part_of(job, sweep)) continue;
      if (job.is_running()) gpus.insert(job.gpus.begin(), job.gpus.end());
      if (what.empty()) what = job.note.empty() ? job.program : job.note;
    }
    rows.push_back(
        {{sweep.id, owner_name(sweep), list_gpus(gpus), describe_counts(sweep.counts, false), what}});
  }
  return render_table({{"SWEEP", 8}, {"USER", 10}, {"GPUS", 12}, {"COMMANDS"}, {"WHAT"}}, std::move(rows),
                      width);
}

std::string booking_table(const HostStatus& host, std::size_t width) {
  std::vector<Row> rows;
  for (const state::BookingStatus& booking : host.bookings) {
    rows.push_back({{booking.id, owner_name(booking), list_gpus(booking.gpus), describe_start(booking),
                     format_duration(booking.seconds), booking.note}});
  }
  return render_table({{"BOOKING", 8}, {"USER", 10}, {"GPUS", 12}, {"FROM"}, {"FOR", 7, true}, {"NOTE"}},
                      std::move(rows), width);
}

}  // namespace

Colour colour_of(GpuState state) {
  if (state == GpuState::free) return Colour::green;
  if (state == GpuState::unmanaged) return Colour::yellow;
  if (state == GpuState::kept || state == GpuState::leased || state == GpuState::shared) return Colour::none;
  return Colour::dim;
}

Strings sweep_and_booking_tables(const HostStatus& host, std::size_t width) {
  Strings tables;
  if (!host.sweeps.empty()) tables.push_back(sweep_table(host, width));
  if (!host.bookings.empty()) tables.push_back(booking_table(host, width));
  return tables;
}

std::string job_table(const HostStatus& host, std::size_t width) {
  std::vector<Row> rows;
  for (const JobStatus& job : host.jobs) {
    const auto stands_for_it = [&](const state::SweepStatus& sweep) { return is_part_of(job, sweep); };
    if (std::ranges::none_of(host.sweeps, stands_for_it)) rows.push_back(describe_job(job));
  }
  const std::vector<Column> columns{{"JOB", 8},       {"USER", 10}, {"PID", 7, true}, {"STATE", 12},
                                    {"AGE", 7, true}, {"GPUS", 12}, {"WHAT"}};
  Strings tables;
  if (rows.empty() && host.sweeps.empty()) tables.emplace_back("No jobs.\n");
  if (!rows.empty()) tables.push_back(render_table(columns, std::move(rows), width));
  sys::append(tables, sweep_and_booking_tables(host, width));
  return sys::join(tables, "\n") + describe_prospects(host, width);
}

std::string remarks(const HostStatus& host, std::size_t width,
                    const std::vector<host::GpuIndex>& recently_busy) {
  std::string text;
  for (const auto& remark : list_remarks(host, recently_busy)) {
    for (const auto& line : wrap(remark, width)) text += paint(line, Colour::yellow) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

std::string status_text(const HostStatus& host, std::size_t width) {
  return gpu_table(host, width) + remarks(host, width) + "\n" + job_table(host, width);
}

std::string status_json(const HostStatus& host) {
  Json document{{"schema", kSchema}};
  document.update(Json(host));
  if (!host.time) document["host"] = nullptr;  // a snapshot names none
  return to_text(document);
}

}  // namespace gpuden::render
