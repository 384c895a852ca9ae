#pragma once

#include "state/checkup.hpp"
#include "sys/json.hpp"

namespace gpuden::render {

// Breaks at spaces to fit 80 columns. Lines that start with a space are code, and stay as they are.
std::string wrap(std::string_view label, std::string_view text);

enum class Notes { brief /* a line or two, and no advice */, full };

std::string findings_text(const std::vector<diagnose::Finding>& findings, Notes notes);
Json findings_list(const std::vector<diagnose::Finding>& findings);
std::string findings_json(const std::vector<diagnose::Finding>& findings);
std::string doctor_text(const state::Checkup& checkup, const std::vector<diagnose::Finding>& findings);
// The self-test's lines unwrapped, after what a maintainer must know of the host.
std::string bug_report(const state::Checkup& checkup, const diagnose::Finding& self_test,
                       std::string_view version);
// Plain enough for a terminal, and Markdown for the manual.
std::string fault_page(const diagnose::Fault& fault);

}  // namespace gpuden::render
