#include "render/metrics.hpp"

#include <set>

#include "render/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

std::string label(std::string_view name, std::string_view value) {
  return format(R"({}="{}")", name,
                sys::replace_all(sys::replace_all(sys::printable(value), "\\", "\\\\"), "\"", "\\\""));
}

// Its series by their labels. What is unknown has none.
struct Gauge {
  std::string_view name;
  std::string_view help;
  std::map<std::string, double> series;

  template <typename Number>
  void set(const std::string& labels, std::optional<Number> value, double scale = 1) {
    if (value) series[labels] = static_cast<double>(*value) * scale;
  }

  [[nodiscard]] std::string render() const {
    std::string text = format("# HELP gpuden_{0} {1}\n# TYPE gpuden_{0} gauge\n", name, help);
    for (const auto& [labels, value] : series)
      text += format("gpuden_{}{} {:.15g}\n", name, labels.empty() ? "" : "{" + labels + "}", value);
    return text;
  }
};

std::string render_gpus(const HostStatus& host) {
  using enum state::GpuState;
  Gauge info{"gpu_info", "What each GPU is."};
  Gauge states{"gpu_state", "1 for the state that the GPU is in."};
  Gauge total{"gpu_memory_total_bytes", "The GPU's memory."};
  Gauge used{"gpu_memory_used_bytes", "The memory in use."};
  Gauge load{"gpu_load_ratio", "How much of the time the GPU works."};
  Gauge idle{"gpu_idle", "1 if the GPU is leased and does nothing."};
  Gauge holder{"gpu_holder_info", "The jobs and reservations that hold the GPU."};
  for (const auto& gpu : host.gpus) {
    const std::string own = label("gpu", index_of(gpu));
    info.series[sys::join(
        {own, label("vendor", gpu.vendor), label("model", gpu.model.value_or("unknown model")),
         label("pci", gpu.pci), label("uuid", gpu.uuid.value_or(""))},
        ",")] = 1;
    for (const state::GpuState each : {free, kept, leased, shared, unmanaged, excluded, unavailable, drained})
      states.series[own + "," + label("state", name_of(each))] = each == gpu.state ? 1 : 0;
    total.set(own, gpu.memory_total_bytes);
    used.set(own, gpu.memory_used_bytes);
    load.set(own, gpu.load_percent, 0.01);
    idle.set(own, gpu.idle);
    // "job" is Prometheus's own label.
    for (const state::JobPosition position : gpu.holders) {
      const JobStatus& job = host.jobs[position];
      holder.series[sys::join({own, label("id", job.id), label("user", owner_name(job)),
                               label("program", job.program), label("note", job.note)},
                              ",")] = 1;
    }
  }
  return info.render() + states.render() + total.render() + used.render() + load.render() + idle.render() +
         holder.render();
}

std::string render_queue(const HostStatus& host) {
  Gauge jobs{"jobs",
             "Jobs and reservations, running or waiting.",
             {{label("state", "running"), 0}, {label("state", "waiting"), 0}}};
  Gauge wait{"longest_wait_seconds", "How long the oldest waiting job has waited.", {{"", 0}}};
  Gauge held{"user_gpus", "The GPUs that each user holds or shares."};
  for (const auto& job : host.jobs) {
    ++jobs.series[label("state", job.is_running() ? "running" : "waiting")];
    const auto waited = sys::seconds_in(job.age_seconds.value_or(sys::Duration{}));
    if (!job.is_running()) wait.series[""] = std::max(wait.series[""], waited);
  }
  for (const auto& gpu : host.gpus) {
    std::set<std::string> users;
    for (const state::JobPosition holder : gpu.holders) users.insert(owner_name(host.jobs[holder]));
    for (const auto& user : users) ++held.series[label("user", user)];
  }
  return jobs.render() + wait.render() + held.render();
}

std::string render_plans(const HostStatus& host) {
  Gauge commands{"sweep_commands", "Each sweep's commands, by their state."};
  for (const state::SweepStatus& sweep : host.sweeps) {
    const Json counts = sweep.counts;
    for (const auto& [name, count] : counts.items())
      commands.series[sys::join(
          {label("id", sweep.id), label("user", owner_name(sweep)), label("state", name)}, ",")] = count;
  }
  Gauge starts{"booking_starts_in_seconds", "How long it is until a GPU's booking begins."};
  for (const state::BookingStatus& booking : host.bookings) {
    for (const host::GpuIndex gpu : booking.gpus) {
      const std::vector labels{label("gpu", std::to_string(config::number(gpu))), label("id", booking.id),
                               label("user", owner_name(booking))};
      starts.series[sys::join(labels, ",")] = sys::to_field(booking.starts_in_seconds);
    }
  }
  return commands.render() + starts.render();
}

}  // namespace

std::string metrics(const HostStatus& host) {
  return render_gpus(host) + render_queue(host) + render_plans(host);
}

}  // namespace gpuden::render
