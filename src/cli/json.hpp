#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "cli/output.hpp"

namespace gpuden::cli {

using Json = nlohmann::ordered_json;

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

inline void print_json(const Json& document) {
  print(document.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
}

}  // namespace gpuden::cli
