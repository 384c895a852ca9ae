#include "store/status.hpp"

#include "sys/json_fields.hpp"

namespace gpuden::store {

NLOHMANN_JSON_SERIALIZE_ENUM(State, {{State::blocked, "blocked"},
                                     {State::held, "held"},
                                     {State::waiting, "waiting"},
                                     {State::running, "running"},
                                     {State::succeeded, "succeeded"},
                                     {State::failed, "failed"},
                                     {State::cancelled, "cancelled"},
                                     {State::timed_out, "timed_out"},
                                     {State::skipped, "skipped"},
                                     {State::lost, "lost"}})
GPUDEN_JSON_FIELDS(Usage, gpu_seconds, cpu_seconds, peak_memory, seconds, watched, loaded, peak_gpu_memory,
                   card_memory, gpus_used)
GPUDEN_JSON_FIELDS(Status, written, exit_code, cause, line, key, folder, host, boot, network, started, ended,
                   tries, awaits_on_end, restarts, gpus, commit, changes, versions, usage, ends_script,
                   comes_back, queued, limit, is_held)

std::string name_of(State state) { return Json(state); }

void copy_start(const Status& from, Status& to) {
  to.started = from.started;
  to.gpus = from.gpus;
  to.commit = from.commit;
  to.changes = from.changes;
}

std::string encode(Status status) {
  // So that a line always fits the room that its journal keeps.
  constexpr std::size_t kLongestCause = 300;
  status.cause = sys::printable(status.cause.substr(0, kLongestCause));
  status.host = sys::printable(status.host);

  static const Json kDefaults = Status{};
  const Json all = status;
  Json line{{"state", status.state}};
  for (const auto& [key, value] : all.items()) {
    if (value != kDefaults[key]) line[key] = value;
  }
  if (const auto& counts = status.counts) line["counts"] = {counts->succeeded, counts->failed, counts->to_go};
  return line.dump();
}

std::optional<Status> decode_status(std::string_view line) {
  const auto fields = sys::Untrusted::parse(line, nullptr, false);
  Status status;
  if (!fields.contains("state") || !sys::take(fields["state"], status.state)) return std::nullopt;
  sys::take(fields, status);

  std::vector<std::size_t> counts;
  if (fields.contains("counts")) sys::take(fields["counts"], counts);
  if (counts.size() == 3)
    status.counts = ledger::SweepCounts{.succeeded = counts[0], .failed = counts[1], .to_go = counts[2]};
  return status;
}

}  // namespace gpuden::store
