#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace gpuden {

using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

// Indented, with a line break at its end. Bytes that are not UTF-8 are replaced.
inline std::string to_text(const Json& document) {
  return document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace gpuden
