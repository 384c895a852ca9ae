#include "store/status.hpp"

#include <array>

#include "sys/json.hpp"
#include "sys/text.hpp"

namespace gpuden::store {
namespace {

constexpr std::array<std::string_view, 9> kStates{"blocked",   "waiting",   "running", "succeeded", "failed",
                                                  "cancelled", "timed_out", "skipped", "lost"};

template <typename Value>
std::optional<Value> find(const Json& line, const char* key) {
  if (!line.contains(key)) return std::nullopt;
  return line.at(key).get<Value>();
}

std::optional<double> find_time(const Json& line, const char* key) {
  constexpr double kYear2200 = 7.3e9;
  const auto time = find<double>(line, key);
  return time ? std::optional(std::clamp(*time, 0.0, kYear2200)) : std::nullopt;
}

}  // namespace

std::string_view name_of(State state) { return kStates.at(static_cast<std::size_t>(state)); }

std::string encode(const Status& status) {
  // So that a line always fits the room that its journal keeps.
  constexpr std::size_t kLongestCause = 300;
  Json line{{"state", name_of(status.state)}, {"written", status.written}};
  if (status.exit_code) line["exit_code"] = *status.exit_code;
  if (!status.cause.empty()) line["cause"] = sys::printable(status.cause.substr(0, kLongestCause));
  if (status.line > 0) line["line"] = status.line;
  if (!status.host.empty()) line["host"] = sys::printable(status.host);
  if (!status.boot.empty()) line["boot"] = sys::printable(status.boot);
  if (status.network != 0) line["network"] = status.network;
  if (status.started) line["started"] = *status.started;
  if (status.ended) line["ended"] = *status.ended;
  if (status.tries > 0) line["tries"] = status.tries;
  if (const auto& counts = status.counts) line["counts"] = {counts->succeeded, counts->failed, counts->to_go};
  if (status.awaits_on_end) line["awaits_on_end"] = true;
  return line.dump();
}

std::optional<Status> decode_status(std::string_view line) {
  try {
    const Json fields = Json::parse(line);
    const auto* state = std::find(kStates.begin(), kStates.end(), fields.at("state").get<std::string>());
    if (state == kStates.end()) return std::nullopt;
    Status status{.state = static_cast<State>(state - kStates.begin()),
                  .exit_code = find<int>(fields, "exit_code"),
                  .cause = sys::printable(fields.value("cause", "")),
                  .line = find<std::size_t>(fields, "line").value_or(0),
                  .host = sys::printable(fields.value("host", "")),
                  .boot = fields.value("boot", ""),
                  .network = find<std::uint32_t>(fields, "network").value_or(0),
                  .written = find_time(fields, "written").value_or(0),
                  .started = find_time(fields, "started"),
                  .ended = find_time(fields, "ended"),
                  .tries = fields.value("tries", 0),
                  .awaits_on_end = fields.value("awaits_on_end", false)};
    if (const auto counts = find<std::array<std::size_t, 3>>(fields, "counts"))
      status.counts =
          ledger::SweepCounts{.succeeded = (*counts)[0], .failed = (*counts)[1], .to_go = (*counts)[2]};
    return status;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

}  // namespace gpuden::store
