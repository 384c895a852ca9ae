#pragma once

#include "state/checkup.hpp"

namespace gpuden::render {

enum class Notes { brief /* a line or two, and no advice */, full };

std::string findings_text(const std::vector<diagnose::Finding>& findings, Notes notes);
std::string findings_json(const std::vector<diagnose::Finding>& findings);
std::string doctor_text(const state::Checkup& checkup, const std::vector<diagnose::Finding>& findings);
// The self-test's lines unwrapped, after what a maintainer must know of the host.
std::string bug_report(const state::Checkup& checkup, const diagnose::Finding& self_test,
                       std::string_view version);
// Plain enough for a terminal, and Markdown for the manual.
std::string fault_page(const diagnose::Fault& fault);

}  // namespace gpuden::render
