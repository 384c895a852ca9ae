#include "render/status.hpp"

#include "config/calendar.hpp"
#include "render/phrases.hpp"
#include "render/table.hpp"
#include "state/activity.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"

namespace gpuden::render {
namespace {

using config::format_duration;
using config::format_size;
using state::GpuState;
using state::HostState;
using state::Job;

std::string gpu_table(const HostState& state, std::size_t width) {
  if (state.host.gpus.empty()) return "No usable GPU on this machine.\n";
  std::vector<Row> rows;
  for (const auto& gpu : state.host.gpus) {
    const std::string used = gpu.usage.memory ? format_size(*gpu.usage.memory) : "-";
    const std::string memory = gpu.memory ? format("{}/{}", used, format_size(*gpu.memory)) : "-";
    const std::string load = gpu.usage.load_percent ? format("{}%", *gpu.usage.load_percent) : "-";
    rows.push_back({{std::to_string(config::number(gpu.index)), gpu.short_name(), memory, load,
                     describe_gpu(state, gpu)},
                    colour_of(state.status(gpu).state)});
  }
  return render_table({{"GPU", 3, true}, {"MODEL", 20}, {"MEMORY", 10, true}, {"LOAD", 4, true}, {"HOLDER"}},
                      rows, width);
}

std::string describe_gpus(const Job& job) {
  std::vector<int> numbers;
  for (const auto index : job.gpus) numbers.push_back(config::number(index));
  std::string list = numbers.empty() ? "-" : sys::format_ranges(numbers);
  if (!job.prospect || job.prospect->gpu_count == std::ssize(numbers)) return list;
  return format("{} of {}", job.prospect->gpu_count, list);
}

std::string describe_work(const Job& job) {
  const ledger::JobInfo& info = job.info;
  const auto length = job.is_running() ? job.time_left : info.terms.limit;
  std::string text;
  if (const auto outer = info.gpu_pool.outer_job()) text += format("(in {}) ", *outer);
  if (info.share) text += format("({}) ", format_size(*info.share));
  if (length && !info.is_reservation)
    text += format("({} {}) ", format_duration(*length), job.is_running() ? "left" : "limit");
  text += length && info.is_reservation ? "reserved for " + format_duration(*length) : info.program;
  if (!info.note.empty()) text += ": " + info.note;
  return text;
}

Row describe_job(const Job& job) {
  const std::string id = job.info.id.empty() ? "-" : job.info.id;
  const std::string pid = job.pid ? std::to_string(*job.pid) : "-";
  const std::string state = job.prospect ? format("waiting {}", job.prospect->place) : "running";
  const std::string age = job.age ? format_duration(*job.age) : "-";
  return {{id, owner_name(job), pid, state, age, describe_gpus(job), describe_work(job)}};
}

// One line for each run of jobs in the table that have the same prospect.
std::string describe_prospects(const HostState& state, std::size_t width) {
  struct Run {
    std::string first;
    std::size_t more = 0;
    std::string prospect;
  };
  std::vector<Run> runs;
  for (const Job& job : state.jobs) {
    if (!job.prospect) continue;
    std::string prospect = describe_prospect(*job.prospect, state);
    if (!runs.empty() && runs.back().prospect == prospect) {
      ++runs.back().more;
    } else {
      runs.push_back(
          {.first = job.info.sweep ? job.info.sweep->label() : job.info.id, .prospect = std::move(prospect)});
    }
  }
  std::string text;
  for (const auto& [first, more, prospect] : runs) {
    const std::string others = more > 0 ? format(", like the next {},", more) : "";
    for (const auto& line : wrap(format("{}{} {}.", first, others, prospect), width)) text += line + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

std::vector<std::string> list_remarks(const HostState& state, const std::set<host::GpuIndex>& recently_busy) {
  std::vector<std::string> lines;
  std::map<std::string, std::vector<host::GpuIndex>> drained;  // by note
  for (const auto& gpu : state.host.gpus) {
    if (const auto& note = state.status(gpu).drain_note) drained[*note].push_back(gpu.index);
  }
  for (const auto& [note, gpus] : drained)
    lines.push_back(
        format("{} {} {}", name_gpus(gpus), gpus.size() > 1 ? "are" : "is", describe_drain(note)));
  for (const auto& gpu : state.host.gpus) {
    const int index = config::number(gpu.index);
    if (state::is_idle(state, gpu) == true && !recently_busy.contains(gpu.index)) {
      const Job& holder = state.jobs[state.status(gpu).holders.back()];
      lines.push_back(format("GPU {} is idle; {} has held it for {}.", index, owner_name(holder),
                             format_duration(holder.age.value_or(sys::Duration{}))));
    }
    for (const auto& [process, user, job] : state::find_intruders(state, gpu)) {
      const std::string memory = process.memory ? ", " + format_size(*process.memory) : "";
      lines.push_back(format("GPU {} is used outside gpuden by {} (pid {}{}).", index,
                             user.value_or(state::User{}).name, process.pid, memory));
    }
  }
  for (state::JobPosition position = 0; position < state.jobs.size(); ++position) {
    if (state::exceeds_share(state, position) != true) continue;
    const Job& job = state.jobs[position];
    lines.push_back(format("Job {} of {} uses {}, more than the {} that it declared.", job.info.id,
                           owner_name(job), format_size(state::memory_of(state, position).value_or(0)),
                           format_size(job.info.share.value_or(0))));
  }
  return lines;
}

std::string list_gpus(const std::set<host::GpuIndex>& gpus) {
  return describe_gpus({.gpus = {gpus.begin(), gpus.end()}});
}

bool is_part_of(const Job& job, const state::Sweep& sweep) {
  return job.info.sweep && job.info.sweep->id == sweep.id && job.user == sweep.user;
}

std::string sweep_table(const HostState& state, std::size_t width) {
  std::vector<Row> rows;
  for (const state::Sweep& sweep : state.sweeps) {
    std::set<host::GpuIndex> gpus;
    std::string what = sweep.name;
    for (const Job& job : state.jobs) {
      if (!is_part_of(job, sweep)) continue;
      if (job.is_running()) gpus.insert(job.gpus.begin(), job.gpus.end());
      if (what.empty()) what = job.info.note.empty() ? job.info.program : job.info.note;
    }
    rows.push_back({{sweep.id, owner_name({.user = sweep.user}), list_gpus(gpus),
                     describe_counts(sweep.counts, false), what}});
  }
  return render_table({{"SWEEP", 8}, {"USER", 10}, {"GPUS", 12}, {"COMMANDS"}, {"WHAT"}}, std::move(rows),
                      width);
}

std::string booking_table(const HostState& state, std::size_t width) {
  std::vector<Row> rows;
  for (const state::Booking& booking : state.bookings) {
    const auto start = start_of(booking, state);
    rows.push_back({{booking.id, owner_name({.user = booking.user}),
                     list_gpus({booking.gpus.begin(), booking.gpus.end()}),
                     start ? config::format_time(*start) : "in " + format_duration(booking.starts_in),
                     format_duration(booking.length), booking.note}});
  }
  return render_table({{"BOOKING", 8}, {"USER", 10}, {"GPUS", 12}, {"FROM"}, {"FOR", 7, true}, {"NOTE"}},
                      std::move(rows), width);
}

}  // namespace

Colour colour_of(GpuState state) {
  if (state == GpuState::free) return Colour::green;
  if (state == GpuState::unmanaged) return Colour::yellow;
  if (state == GpuState::leased || state == GpuState::shared) return Colour::none;
  return Colour::dim;
}

std::string job_table(const HostState& state, std::size_t width) {
  std::vector<Row> rows;
  for (const Job& job : state.jobs) {
    const auto stands_for_it = [&](const state::Sweep& sweep) { return is_part_of(job, sweep); };
    if (std::none_of(state.sweeps.begin(), state.sweeps.end(), stands_for_it))
      rows.push_back(describe_job(job));
  }
  const std::vector<Column> columns{{"JOB", 8},       {"USER", 10}, {"PID", 7, true}, {"STATE", 12},
                                    {"AGE", 7, true}, {"GPUS", 12}, {"WHAT"}};
  std::vector<std::string> tables;
  if (rows.empty() && state.sweeps.empty()) tables.emplace_back("No jobs.\n");
  if (!rows.empty()) tables.push_back(render_table(columns, std::move(rows), width));
  if (!state.sweeps.empty()) tables.push_back(sweep_table(state, width));
  if (!state.bookings.empty()) tables.push_back(booking_table(state, width));
  return sys::join(tables, "\n") + describe_prospects(state, width);
}

std::string remarks(const HostState& state, std::size_t width,
                    const std::set<host::GpuIndex>& recently_busy) {
  std::string text;
  for (const auto& remark : list_remarks(state, recently_busy)) {
    for (const auto& line : wrap(remark, width)) text += paint(line, Colour::yellow) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

std::string status_text(const HostState& state, std::size_t width) {
  return gpu_table(state, width) + remarks(state, width) + "\n" + job_table(state, width);
}

}  // namespace gpuden::render
