#include "history/entry.hpp"

#include <chrono>

#include "sys/json.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

constexpr int kVersion = 1;
constexpr std::size_t kLongestHostName = 255;

double to_milliseconds(double seconds) {
  const auto rounded = std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
  return static_cast<double>(rounded.count()) / 1000;
}

// Anyone can write to the system log.
bool is_plausible(const Entry& entry) {
  constexpr double kTenYears = 3660 * 86400.0;
  constexpr double kYear2286 = 1e10;
  const auto within = [](double value, double most) { return value >= 0 && value <= most; };
  return within(entry.started, kYear2286) && within(entry.waited, kTenYears) &&
         within(entry.ran, kTenYears) && within(entry.fraction, 1) && within(entry.watched, kTenYears) &&
         within(entry.idle, entry.watched) && entry.gpus.size() <= 256;
}

}  // namespace

std::string to_line(const Entry& entry) {
  Json line;
  line["gpuden_history"] = kVersion;
  line["id"] = sys::printable(entry.id);
  line["host"] = sys::printable(entry.host);
  line["uid"] = entry.uid;
  line["reservation"] = entry.reservation;
  line["started"] = to_milliseconds(entry.started);
  line["waited"] = to_milliseconds(entry.waited);
  line["ran"] = to_milliseconds(entry.ran);
  line["gpus"] = entry.gpus;
  line["fraction"] = entry.fraction;
  line["exit_code"] = or_null(entry.exit_code);
  line["signal"] = or_null(entry.signal);
  line["program"] = sys::printable(entry.program.substr(0, 64));
  line["note"] = sys::printable(entry.note);
  if (entry.host_gpus > 0) line["host_gpus"] = entry.host_gpus;
  if (entry.watched > 0) {
    line["watched"] = to_milliseconds(entry.watched);
    line["idle"] = to_milliseconds(entry.idle);
  }
  return line.dump();
}

std::optional<Entry> parse_line(std::string_view line) {
  const auto start = line.find('{');
  if (start == std::string_view::npos || line.size() > kLongestLine) return std::nullopt;
  try {
    const auto json = nlohmann::json::parse(line.substr(start));
    if (json.at("gpuden_history") != kVersion) return std::nullopt;
    const auto text = [&](const char* key) { return sys::printable(json.at(key).get<std::string>()); };
    const auto whole = [](const nlohmann::json& value) { return value.get_ref<const std::uint64_t&>(); };
    const auto number = [&](const char* key) {
      return json.at(key).is_null() ? std::nullopt : std::optional(static_cast<int>(whole(json.at(key))));
    };
    Entry entry{.id = text("id"),
                .host = sys::printable(text("host").substr(0, kLongestHostName)),
                .uid = static_cast<uid_t>(whole(json.at("uid"))),
                .reservation = json.at("reservation"),
                .started = json.at("started"),
                .waited = json.at("waited"),
                .ran = json.at("ran"),
                .fraction = json.at("fraction"),
                .exit_code = number("exit_code"),
                .signal = number("signal"),
                .program = text("program"),
                .note = text("note"),
                .watched = json.value("watched", 0.0),
                .idle = json.value("idle", 0.0)};
    if (json.contains("host_gpus"))
      entry.host_gpus = static_cast<int>(std::min<std::uint64_t>(whole(json.at("host_gpus")), kMostGpus));
    for (const auto& gpu : json.at("gpus")) {
      if (whole(gpu) >= kMostGpus) return std::nullopt;
      entry.gpus.push_back(static_cast<int>(whole(gpu)));
    }
    return is_plausible(entry) ? std::optional(entry) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace gpuden::history
