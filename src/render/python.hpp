#pragma once

#include "diagnose/frameworks.hpp"

namespace gpuden::render {

// What `doctor --python` prints before the findings.
std::string python_text(const host::Python& python, const diagnose::Scene& scene,
                        const std::vector<diagnose::Finding>& findings);
std::string python_json(const host::Python& python, const std::vector<diagnose::Finding>& findings);

}  // namespace gpuden::render
