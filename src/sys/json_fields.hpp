#pragma once

#include <algorithm>
#include <utility>

#include "sys/clock.hpp"
#include "sys/json.hpp"
#include "sys/text.hpp"

// Makes these members of a struct its JSON keys, for writing and for sys::take. The library's own macro knows
// neither std::optional nor a fixed order of keys, and trusts what it reads.
#define GPUDEN_JSON_FIELDS(Type, ...)                                          \
  inline void to_json(Json& json, const Type& value) {                         \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GPUDEN_WRITE_FIELD, __VA_ARGS__)) \
  }                                                                            \
  inline void take_fields(const sys::Untrusted& json, Type& value) {           \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(GPUDEN_TAKE_FIELD, __VA_ARGS__))  \
  }
#define GPUDEN_WRITE_FIELD(name) json[#name] = sys::to_field(value.name);
#define GPUDEN_TAKE_FIELD(name) json.contains(#name) && sys::take(json[#name], value.name);

namespace gpuden::sys {

// Unlike Json, it does not search all of an object's keys for each new one.
using Untrusted = nlohmann::json;

inline Json to_field(const std::string& text) { return text.empty() ? Json() : Json(text); }
inline Json to_field(Duration span) { return span / 1s; }
inline Json to_field(std::optional<Duration> span) { return span ? to_field(*span) : Json(); }
template <typename Value>
Json to_field(const std::optional<Value>& value) {
  return or_null(value);
}
Json to_field(const auto& value) { return value; }

// Each of these leaves the value as it is, and returns false, unless the JSON is of its type and in its
// range.

inline bool take(const Untrusted& json, std::string& text) {
  constexpr std::size_t kLongest = 400;
  if (json.is_string()) text = printable(json.get<std::string>().substr(0, kLongest));
  return json.is_string();
}

inline bool take(const Untrusted& json, bool& truth) {
  if (json.is_boolean()) truth = json;
  return json.is_boolean();
}

inline bool take(const Untrusted& json, double& seconds_since_1970) {
  constexpr double kYear2200 = 7.3e9;
  if (json.is_number()) seconds_since_1970 = std::clamp(json.get<double>(), 0.0, kYear2200);
  return json.is_number();
}

inline bool take(const Untrusted& json, Duration& span) {
  constexpr std::int64_t kCentury = 100LL * 365 * 86400;
  if (!json.is_number_integer()) return false;
  span = std::chrono::seconds(std::clamp(json.get<std::int64_t>(), -kCentury, kCentury));
  return true;
}

template <std::integral Count>
bool take(const Untrusted& json, Count& count) {
  constexpr std::uint64_t kLargest = std::min<std::uint64_t>(1ULL << 50, std::numeric_limits<Count>::max());
  if (!json.is_number_unsigned() || json.get<std::uint64_t>() > kLargest) return false;
  count = json;
  return true;
}

template <typename Enum>
requires std::is_enum_v<Enum>
bool take(const Untrusted& json, Enum& value) {
  const bool is_named = Untrusted(value).is_string();
  const bool has_its_type = is_named ? json.is_string() : json.is_number_unsigned();
  const bool is_known = has_its_type && Untrusted(json.get<Enum>()) == json;
  if (is_known) value = json;
  return is_known;
}

template <typename Struct>
requires requires(Struct value) { take_fields(Untrusted(), value); }
bool take(const Untrusted& json, Struct& value) {
  if (json.is_object()) take_fields(json, value);
  return json.is_object();
}

template <typename Item>
bool take(const Untrusted& json, std::vector<Item>& items) {
  if (!json.is_array()) return false;
  for (const Untrusted& each : json) {
    if (Item item{}; take(each, item)) items.push_back(std::move(item));
  }
  return true;
}

template <typename Value>
bool take(const Untrusted& json, std::optional<Value>& known) {
  if (Value value{}; take(json, value)) known = std::move(value);
  return known.has_value();
}

}  // namespace gpuden::sys
