#pragma once

#include "state/status_fields.hpp"

// What the JSON views have in common.
namespace gpuden::render {

constexpr int kSchema = 1;

}  // namespace gpuden::render
