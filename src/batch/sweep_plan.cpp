#include "batch/sweep_plan.hpp"

#include "config/shell_syntax.hpp"
#include "run/leasing.hpp"
#include "run/preparation.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::batch {
namespace {

// Throws what such a command would fail with.
int count_gpus(const state::Observation& host, const run::JobSpec& spec) {
  if (must_await_driver(host, spec.request)) return spec.request.gpu_count.value_or(1);
  return run::check_job(run::prepare_request(host, spec)).gpu_count;
}

}  // namespace

bool must_await_driver(const state::Observation& host, const plan::Request& request) {
  return run::lacks_driver(host, request) && !host.settings.drains.empty();
}

plan::Request request_for(const config::ListedCommand& command, plan::Request request) {
  const bool wants_no_gpu = command.is_chore || (command.gpus && command.gpus->count == 0);
  if (wants_no_gpu) return {.gpu_count = 0, .cpu_count = request.cpu_count, .threads = request.threads};
  if (command.gpus) {
    request.gpu_count = command.gpus->count;
    request.preferred = command.gpus->preferred;
  }
  return request;
}

SweepPlan plan_sweep(const state::Observation& host, run::JobSpec spec) {
  const grant::Grant grant = state::find_grant(host);
  plan::Request& request = spec.request;
  const bool chooses_gpus = !request.gpu_ids.empty() || request.model || request.min_memory || request.share;
  const bool has_gpus = (host.host.has_discrete_gpu() || chooses_gpus || run::lacks_driver(host, request)) &&
                        grant.gpu_count != 0;
  if (!request.gpu_count && has_gpus) request.gpu_count = 1;
  const int threads_of_each = plan::budget_threads(std::nullopt, 0, host.host, grant).threads;
  return {std::move(spec), static_cast<std::size_t>(std::max(1, host.host.cpus.usable() / threads_of_each))};
}

void check_commands(const state::Observation& host, const run::JobSpec& spec,
                    const config::CommandList& list) {
  std::map<std::optional<int>, int> tried{{spec.request.gpu_count, count_gpus(host, spec)}};
  list.for_each([&](const config::ListedCommand& command) {
    if (!command.gpus && !command.highest_device) return;
    run::JobSpec own = spec;
    own.request = request_for(command, spec.request);
    const auto asked = own.request.gpu_count;
    try {
      if (!tried.contains(asked)) tried[asked] = count_gpus(host, own);
    } catch (const sys::Error& error) {
      config::reject_line(command.line, error.what(), error.help());
    }
    if (command.highest_device >= std::max(tried[asked], 1)) {
      config::reject_line(
          command.line,
          format("it selects GPU {}, but a command sees only its own {}, counted from 0",
                 command.highest_device.value_or(0), sys::counted(tried[asked], "GPU")),
          "select 0, or give each command more with -g; if that number means no GPU, write it as $((1))");
    }
  });
}

}  // namespace gpuden::batch
