#pragma once

#include <string>

#include "sys/environment.hpp"

namespace gpuden::cli {

enum class Shell { sh, csh, fish, slurm };
Shell parse_shell(const std::string& name);

// Commands that set the variables. Throws for a value that the shell cannot be given as plain text.
std::string render_exports(const sys::Environment& variables, Shell shell);
// Commands that hide every GPU, and then fail where the shell has a way to.
std::string render_refusal(Shell shell, std::string_view reason);

}  // namespace gpuden::cli
