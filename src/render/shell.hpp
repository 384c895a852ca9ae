#pragma once

#include "run/exports.hpp"

namespace gpuden::render {

enum class Shell { sh, csh, fish, slurm };
Shell parse_shell(const std::string& name);

// Commands that set and unset the variables. Throws for a value that the shell cannot be given as plain text.
std::string render_exports(const run::Exports& exports, Shell shell);
// A TaskProlog's way to write to the job's output.
std::string render_slurm_notice(std::string_view notice);
// Commands that hide every GPU, and then fail where the shell has a way to.
std::string render_refusal(Shell shell, std::string_view reason);

// The same two for programs.
std::string exports_json(const run::Exports& exports);
std::string refusal_json(const std::exception& error);

}  // namespace gpuden::render
