#include "history/entry.hpp"

#include <nlohmann/json.hpp>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::history {
namespace {

constexpr int kVersion = 1;

std::string as_json(std::string_view text) {
  return '"' + sys::replace_all(sys::replace_all(sys::printable(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string or_null(std::optional<int> number) { return number ? std::to_string(*number) : "null"; }

// Anyone can write to the system log.
bool is_plausible(const Entry& entry) {
  constexpr double kTenYears = 3660 * 86400.0;
  constexpr double kYear2286 = 1e10;
  const auto within = [](double value, double most) { return value >= 0 && value <= most; };
  return within(entry.started, kYear2286) && within(entry.waited, kTenYears) &&
         within(entry.ran, kTenYears) && within(entry.fraction, 1) && entry.gpus.size() <= 256;
}

}  // namespace

// Written out by hand, since every launch pays for it.
std::string to_line(const Entry& entry) {
  std::vector<std::string> gpus;
  gpus.reserve(entry.gpus.size());
  for (const int gpu : entry.gpus) gpus.push_back(std::to_string(gpu));
  return format(
      R"({{"gpuden_history":{},"id":{},"host":{},"uid":{},"reservation":{},"started":{:.3f},"waited":{:.3f},)"
      R"("ran":{:.3f},"gpus":[{}],"fraction":{:.4g},"exit_code":{},"signal":{},"program":{},"note":{}}})",
      kVersion, as_json(entry.id), as_json(entry.host), entry.uid, entry.reservation, entry.started,
      entry.waited, entry.ran, sys::join(gpus, ","), entry.fraction, or_null(entry.exit_code),
      or_null(entry.signal), as_json(entry.program.substr(0, 64)), as_json(entry.note));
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
                .host = text("host"),
                .uid = static_cast<uid_t>(whole(json.at("uid"))),
                .reservation = json.at("reservation"),
                .started = json.at("started"),
                .waited = json.at("waited"),
                .ran = json.at("ran"),
                .fraction = json.at("fraction"),
                .exit_code = number("exit_code"),
                .signal = number("signal"),
                .program = text("program"),
                .note = text("note")};
    for (const auto& gpu : json.at("gpus")) entry.gpus.push_back(static_cast<int>(whole(gpu)));
    return is_plausible(entry) ? std::optional(entry) : std::nullopt;
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace gpuden::history
