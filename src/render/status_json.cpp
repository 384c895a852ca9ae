#include "render/json.hpp"
#include "render/phrases.hpp"
#include "render/status.hpp"
#include "state/activity.hpp"

namespace gpuden::render {
namespace {

using state::HostState;

Json unless_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json in_seconds(std::optional<sys::Duration> span) {
  return span ? Json(*span / std::chrono::seconds(1)) : Json();
}

Json name_of_user(const std::optional<state::User>& user) { return user ? Json(user->name) : Json(); }

Json id_of(const HostState& state, std::optional<state::JobPosition> job) {
  return job ? unless_empty(state.jobs[*job].info.id) : Json();
}

Json describe_gpu_fully(const HostState& state, const host::Gpu& gpu) {
  const state::GpuStatus& status = state.status(gpu);
  Json processes = gpu.usage.computing ? Json::array() : Json();
  for (const auto& [process, user, job] : status.tenants) {
    processes.push_back({{"pid", process.pid},
                         {"memory_bytes", or_null(process.memory)},
                         {"user", name_of_user(user)},
                         {"job", id_of(state, job)}});
  }
  return {{"index", gpu.index},
          {"vendor", gpu.vendor},
          {"pci", gpu.pci.text()},
          {"uuid", or_null(gpu.uuid)},
          {"model", or_null(gpu.model)},
          {"state", name_of(status.state)},
          {"parent", gpu.parent ? Json(gpu.parent->index) : Json()},
          {"integrated", gpu.integrated},
          {"reason", or_null(gpu.unusable_because)},
          {"drain", or_null(status.drain_note)},
          {"job", status.holders.empty() ? Json() : id_of(state, status.holders[0])},
          {"idle", or_null(state::is_idle(state, gpu))},
          {"memory_total_bytes", or_null(gpu.memory)},
          {"memory_used_bytes", or_null(gpu.usage.memory)},
          {"load_percent", or_null(gpu.usage.load_percent)},
          {"display", or_null(gpu.display)},
          {"processes", processes}};
}

Json describe_job(const HostState& state, state::JobPosition position) {
  const state::Job& job = state.jobs[position];
  Json wants;
  if (job.prospect)
    wants = {{"gpus", job.prospect->gpu_count}, {"among", job.gpus}, {"cpus", job.prospect->cpu_count}};
  Json fields{{"id", unless_empty(job.info.id)},
              {"uid", job.user ? or_null(job.user->uid) : Json()},
              {"user", name_of_user(job.user)},
              {"pid", or_null(job.pid)},
              {"state", job.is_running() ? "running" : "waiting"},
              {"gpus", job.is_running() ? Json(job.gpus) : Json::array()},
              {"cpus", job.cpus},
              {"note", unless_empty(job.info.note)},
              {"program", unless_empty(job.info.program)},
              {"age_seconds", in_seconds(job.age)},
              {"reservation", job.info.is_reservation},
              {"seconds_left", in_seconds(job.time_left)},
              {"share_bytes", or_null(job.info.share)},
              {"memory_used_bytes", or_null(state::memory_of(state, position))},
              {"exceeds_share", or_null(state::exceeds_share(state, position))},
              {"inside", or_null(job.info.gpu_pool.outer_job())},
              {"in_other_container", job.is_in_other_container},
              {"sweep", job.info.sweep ? Json(job.info.sweep->id) : Json()},
              {"line", job.info.sweep ? Json(job.info.sweep->line) : Json()},
              {"wants", wants}};
  fields.update(prospect_fields(job.prospect));
  return fields;
}

}  // namespace

Json counts_json(const ledger::SweepCounts& counts) {
  return {{"succeeded", counts.succeeded},
          {"failed", counts.failed},
          {"running", counts.running},
          {"to_go", counts.to_go}};
}

Json prospect_fields(const std::optional<state::Prospect>& prospect) {
  constexpr std::array kReasons{"gpus", "cpus",    "outside_use", "user_limit",
                                "turn", "stopped", "booking",     "drain"};
  Json fields{{"place", nullptr}, {"waits_for", nullptr}, {"starts_within_seconds", nullptr}};
  if (!prospect) return fields;
  fields["place"] = prospect->place;
  if (prospect->reason) fields["waits_for"] = kReasons.at(static_cast<std::size_t>(*prospect->reason));
  fields["starts_within_seconds"] = in_seconds(prospect->starts_within);
  return fields;
}

std::string status_json(const HostState& state) {
  Json document{{"schema", kSchema},
                {"host", state.time ? Json(state.host.name) : Json()},
                {"time", state.time ? Json(static_cast<std::int64_t>(*state.time)) : Json()},
                {"gpus", Json::array()},
                {"jobs", Json::array()}};
  for (const auto& gpu : state.host.gpus) document["gpus"].push_back(describe_gpu_fully(state, gpu));
  for (state::JobPosition position = 0; position < state.jobs.size(); ++position)
    document["jobs"].push_back(describe_job(state, position));
  document["sweeps"] = Json::array();
  for (const state::Sweep& sweep : state.sweeps)
    document["sweeps"].push_back({{"id", sweep.id},
                                  {"user", name_of_user(sweep.user)},
                                  {"name", unless_empty(sweep.name)},
                                  {"counts", counts_json(sweep.counts)}});
  document["bookings"] = Json::array();
  for (const state::Booking& booking : state.bookings) {
    document["bookings"].push_back({{"id", booking.id},
                                    {"user", name_of_user(booking.user)},
                                    {"gpus", booking.gpus},
                                    {"start", or_null(start_of(booking, state))},
                                    {"starts_in_seconds", in_seconds(booking.starts_in)},
                                    {"seconds", in_seconds(booking.length)},
                                    {"note", unless_empty(booking.note)}});
  }
  return to_text(document);
}

}  // namespace gpuden::render
