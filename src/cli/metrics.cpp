#include "render/metrics.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "state/status_reading.hpp"

namespace gpuden::cli {
namespace {

int print_metrics() {
  host::LiveMachine machine;
  const state::Observation seen = state::with_usage(state::observe_host(machine));
  print(render::metrics(state::read_host_status(seen)));
  for (const auto& line : state::what_is_unknown(seen)) say(line);
  return 0;
}

}  // namespace

Command metrics_command() {
  return {.name = "metrics",
          .summary = "Print the GPUs and the queue as Prometheus text",
          .details = "For node_exporter's textfile collector, write to another name and rename it.",
          .run = [](const auto& /*operands*/) { return print_metrics(); }};
}

}  // namespace gpuden::cli
