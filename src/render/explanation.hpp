#pragma once

#include "diagnose/explanation.hpp"

namespace gpuden::render {

std::string explanation_text(const diagnose::Explanation& explanation);
std::string explanation_json(const diagnose::Explanation& explanation);

}  // namespace gpuden::render
