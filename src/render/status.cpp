#include "render/status.hpp"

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
  const auto length = job.is_running() ? job.time_left : info.time_limit;
  std::string text;
  if (const auto outer = info.gpu_scope.outer_job()) text += format("(in {}) ", *outer);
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
      runs.push_back({.first = job.info.id, .prospect = std::move(prospect)});
    }
  }
  std::string text;
  for (const auto& [first, more, prospect] : runs) {
    const std::string others = more > 0 ? format(", like the next {},", more) : "";
    text += fit(format("{}{} {}.", first, others, prospect), width) + "\n";
  }
  return text.empty() ? "" : "\n" + text;
}

std::vector<std::string> list_remarks(const HostState& state, const std::set<host::GpuIndex>& recently_busy) {
  std::vector<std::string> lines;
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

}  // namespace

Colour colour_of(GpuState state) {
  if (state == GpuState::free) return Colour::green;
  if (state == GpuState::unmanaged) return Colour::yellow;
  if (state == GpuState::leased || state == GpuState::shared) return Colour::none;
  return Colour::dim;
}

std::string job_table(const HostState& state, std::size_t width) {
  if (state.jobs.empty()) return "No jobs.\n";
  std::vector<Row> rows;
  rows.reserve(state.jobs.size());
  for (const Job& job : state.jobs) rows.push_back(describe_job(job));
  const std::vector<Column> columns{{"JOB", 8},       {"USER", 10}, {"PID", 7, true}, {"STATE", 12},
                                    {"AGE", 7, true}, {"GPUS", 12}, {"WHAT"}};
  return render_table(columns, rows, width) + describe_prospects(state, width);
}

std::string remarks(const HostState& state, std::size_t width,
                    const std::set<host::GpuIndex>& recently_busy) {
  std::string text;
  for (const auto& remark : list_remarks(state, recently_busy))
    text += paint(fit(remark, width), Colour::yellow) + "\n";
  return text.empty() ? "" : "\n" + text;
}

std::string status_text(const HostState& state, std::size_t width) {
  return gpu_table(state, width) + remarks(state, width) + "\n" + job_table(state, width);
}

}  // namespace gpuden::render
