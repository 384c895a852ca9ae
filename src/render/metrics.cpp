#include "render/metrics.hpp"

#include <set>

#include "render/phrases.hpp"
#include "state/activity.hpp"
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

std::string render_gpus(const state::HostState& host) {
  Gauge info{"gpu_info", "What each GPU is."};
  Gauge states{"gpu_state", "1 for the state that the GPU is in."};
  Gauge total{"gpu_memory_total_bytes", "The GPU's memory."};
  Gauge used{"gpu_memory_used_bytes", "The memory in use."};
  Gauge load{"gpu_load_ratio", "How much of the time the GPU works."};
  Gauge idle{"gpu_idle", "1 if the GPU is leased and does nothing."};
  Gauge holder{"gpu_holder_info", "The jobs and reservations that hold the GPU."};
  for (const auto& gpu : host.host.gpus) {
    const std::string own = label("gpu", std::to_string(config::number(gpu.index)));
    info.series[sys::join({own, label("vendor", gpu.vendor), label("model", gpu.name()),
                           label("pci", gpu.pci.text()), label("uuid", gpu.uuid.value_or(""))},
                          ",")] = 1;
    for (const auto name : kGpuStates)
      states.series[own + "," + label("state", name)] = name == name_of(host.status(gpu).state) ? 1 : 0;
    total.set(own, gpu.memory);
    used.set(own, gpu.usage.memory);
    load.set(own, gpu.usage.load_percent, 0.01);
    idle.set(own, state::is_idle(host, gpu));
    // "job" is Prometheus's own label.
    for (const state::JobPosition position : host.status(gpu).holders) {
      const state::Job& job = host.jobs[position];
      holder.series[sys::join({own, label("id", job.info.id), label("user", owner_name(job)),
                               label("program", job.info.program), label("note", job.info.note)},
                              ",")] = 1;
    }
  }
  return info.render() + states.render() + total.render() + used.render() + load.render() + idle.render() +
         holder.render();
}

std::string render_queue(const state::HostState& host) {
  Gauge jobs{"jobs",
             "Jobs and reservations, running or waiting.",
             {{label("state", "running"), 0}, {label("state", "waiting"), 0}}};
  Gauge wait{"longest_wait_seconds", "How long the oldest waiting job has waited.", {{"", 0}}};
  Gauge held{"user_gpus", "The GPUs that each user holds or shares."};
  for (const auto& job : host.jobs) {
    ++jobs.series[label("state", job.is_running() ? "running" : "waiting")];
    const auto waited = sys::seconds_in(job.age.value_or(sys::Duration{}));
    if (!job.is_running()) wait.series[""] = std::max(wait.series[""], waited);
  }
  for (const auto& gpu : host.host.gpus) {
    std::set<std::string> users;
    for (const state::JobPosition holder : host.status(gpu).holders)
      users.insert(owner_name(host.jobs[holder]));
    for (const auto& user : users) ++held.series[label("user", user)];
  }
  return jobs.render() + wait.render() + held.render();
}

}  // namespace

std::string metrics(const state::HostState& state) { return render_gpus(state) + render_queue(state); }

}  // namespace gpuden::render
