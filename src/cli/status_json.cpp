#include <array>

#include "cli/json.hpp"
#include "cli/status.hpp"
#include "sys/process.hpp"

namespace gpuden::cli {
namespace {

Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describe(const Overview& overview, const Activity& activity, const host::Gpu& gpu) {
  const auto holders = overview.holders(gpu);
  Json processes = gpu.usage.computing ? Json::array() : Json();
  for (const auto& [process, uid, job] : activity.tenants(gpu)) {
    processes.push_back({{"pid", process.pid},
                         {"memory_bytes", or_null(process.memory)},
                         {"user", uid ? Json(sys::user_name(*uid)) : Json()},
                         {"job", job != nullptr ? unless_empty(job->record.id) : Json()}});
  }
  return {{"index", gpu.index},
          {"vendor", gpu.vendor},
          {"pci", gpu.pci.text()},
          {"uuid", or_null(gpu.uuid)},
          {"model", or_null(gpu.model)},
          {"state", name_of(overview.state(gpu))},
          {"parent", gpu.parent ? Json(gpu.parent->index) : Json()},
          {"integrated", gpu.integrated},
          {"reason", or_null(gpu.unusable_because)},
          {"job", holders.empty() ? Json() : unless_empty(holders[0]->record.id)},
          {"idle", or_null(activity.is_idle(gpu))},
          {"memory_total_bytes", or_null(gpu.memory)},
          {"memory_used_bytes", or_null(gpu.usage.memory)},
          {"load_percent", or_null(gpu.usage.load_percent)},
          {"display", or_null(gpu.display)},
          {"processes", processes}};
}

Json describe(const Overview& overview, const Activity& activity, const ledger::Job& job) {
  const auto& record = job.record;
  const Json gpus = from_ledger_keys(overview.host(), record.gpus);
  const auto since = age(job);
  const auto left = time_left(job);
  return {{"id", unless_empty(record.id)},
          {"uid", or_null(job.owner.uid)},
          {"user", job.owner.uid ? Json(owner_name(job)) : Json()},
          {"pid", or_null(job.owner.pid)},
          {"state", record.running ? "running" : "waiting"},
          {"gpus", record.running ? gpus : Json::array()},
          {"cpus", record.running ? Json(record.cpus) : Json::array()},
          {"note", unless_empty(record.note)},
          {"program", unless_empty(record.program)},
          {"age_seconds", since ? Json(*since / std::chrono::seconds(1)) : Json()},
          {"reservation", record.reserved_for.has_value()},
          {"seconds_left", left ? Json(*left / std::chrono::seconds(1)) : Json()},
          {"share_bytes", or_null(record.share)},
          {"memory_used_bytes", or_null(activity.memory_of(job))},
          {"exceeds_share", or_null(activity.exceeds_share(job))},
          {"inside", or_null(Overview::outer_job(job))},
          {"wants", record.running
                        ? Json()
                        : Json{{"gpus", record.gpu_count}, {"among", gpus}, {"cpus", record.cpu_count}}}};
}

}  // namespace

void print_status_json(const Overview& overview) {
  const Activity activity(overview);
  Json document{{"schema", 1}, {"gpus", Json::array()}, {"jobs", Json::array()}};
  for (const auto& gpu : overview.host().gpus) document["gpus"].push_back(describe(overview, activity, gpu));
  for (const auto& job : overview.jobs()) document["jobs"].push_back(describe(overview, activity, job));
  print_json(document);
}

}  // namespace gpuden::cli
