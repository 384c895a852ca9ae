// Writes the man page and the shells' completions from the table of commands, so that they cannot fall
// behind.
//   describe FOLDER

#include <fstream>

#include "cli/command.hpp"
#include "cli/help.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace {

using gpuden::format;
using gpuden::cli::Command;
using gpuden::cli::Option;
using gpuden::sys::replace_all;
using Commands = std::vector<Command>;

std::string roff(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "\\", "\\e"), "-", "\\-"), "`", "'");
}

std::string man_page(const Commands& commands) {
  std::string page = R"(.TH GPUDEN 1 "" "gpuden" "User Commands"
.SH NAME
gpuden \- give each job its own GPUs, CPU threads and temp folder
.SH SYNOPSIS
.B gpuden
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Jobs of different users get different GPUs, or a place in a fair queue.
Under a batch scheduler, each job is kept to what it was given.
There is no daemon, and no need for root.
.SH COMMANDS
)";
  for (const auto& command : commands) {
    page += format(".SS \"{} {}\"\n{}.\n", command.name, roff(command.operands), roff(command.summary));
    for (const auto& option : command.options) {
      const std::string letter = option.letter != 0 ? format("\\fB\\-{}\\fR, ", option.letter) : "";
      page += format(".TP\n{}\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}.\n", letter, roff(option.name),
                     option.value_name, roff(option.help));
    }
    page += format(".PP\nExample: \\fB{}\\fR\n", roff(example_of(command)));
    if (!command.details.empty())
      page += format(".PP\n.nf\n\\&{}\n.fi\n", replace_all(roff(command.details), "\n", "\n\\&"));
  }
  return page + R"(.SH FILES
.TP
.IR /etc/gpuden.toml ", " /etc/gpuden.d/*.toml
The site's settings.
.TP
.I $XDG_CONFIG_HOME/gpuden/config.toml
Yours, which can only narrow them.
.TP
.I $XDG_STATE_HOME/gpuden/
Your history, and your submitted jobs with their logs.
.SH SEE ALSO
The manual, and a sample of the settings, are in share/doc/gpuden beside this page's share/man.
)";
}

// The words that a value can be, if there are few.
std::string_view choices(const Option& option) {
  if (option.value_name == "MODE") return "auto require off";
  return option.value_name == "SHELL" ? "sh csh fish slurm" : "";
}

bool takes_path(const Option& option) {
  return option.value_name == "DIR" || option.value_name == "FILE" ||
         option.value_name.find("PYTHON") != std::string_view::npos;
}

// The words that its operands can be, with `ids` for what a shell makes of "gpuden ids".
std::string_view operand_words(const Command& command, std::string_view ids) {
  if (command.name == "site") return "hook inventory slurm pbs torque condor sge lsf flux";
  if (command.name == "guard") return "install uninstall status";
  if (command.name == "kernel") return "install";
  const bool takes_ids = command.operands.starts_with("ID") || command.operands.starts_with("[ID");
  return takes_ids ? ids : "";
}

std::string bash(const Commands& commands) {
  std::string names;
  std::string cases;
  for (const auto& command : commands) {
    names += format("{} ", command.name);
    std::string options = "--help";
    for (const auto& option : command.options) {
      options += format(" --{}", option.name);
      if (!choices(option).empty())
        cases += format("      {}:--{}) words='{}' ;;\n", command.name, option.name, choices(option));
    }
    cases += format("      {}:*) words=\"{}\"; [[ $2 == -* ]] && words='{}' ;;\n", command.name,
                    operand_words(command, "$(gpuden ids 2>/dev/null)"), options);
  }
  return format(R"(_gpuden() {{
  local words='{}'
  if ((COMP_CWORD > 1)); then
    case ${{COMP_WORDS[1]}}:$3 in
{}    esac
  fi
  COMPREPLY=($(compgen -W "$words" -- "$2"))
}}
complete -o default -F _gpuden gpuden
)",
                names, cases);
}

std::string zsh(const Commands& commands) {
  const auto plain = [](std::string_view text) {
    return replace_all(replace_all(replace_all(text, "'", "'\\''"), ":", "\\:"), "`", "");
  };
  std::string names;
  std::string cases;
  for (const auto& command : commands) {
    names += format("    '{}:{}'\n", command.name, plain(command.summary));
    cases += format("  {}) _arguments -S", command.name);
    for (const auto& option : command.options) {
      const std::string action = takes_path(option) ? "_files" : format("({})", choices(option));
      const std::string value = option.value_name.empty() ? "" : format(":{}:{}", option.value_name, action);
      const std::string spelling = option.letter != 0 ? format("{{-{},--{}}}", option.letter, option.name)
                                                      : format("--{}", option.name);
      cases += format(" \\\n    {}'[{}]{}'", spelling, plain(option.help), value);
    }
    if (command.wraps_program) {
      cases += " '(-)*:::command:_normal'";
    } else if (const auto words = operand_words(command, "$(gpuden ids 2>/dev/null)"); !words.empty()) {
      cases += format(" '*:word:{{compadd -- {}}}'", words);
    } else {
      cases += " '*:file:_files'";
    }
    cases += " ;;\n";
  }
  return format(R"(#compdef gpuden
if ((CURRENT == 2)); then
  local -a known=(
{}  )
  _describe command known
  return
fi
shift words
((CURRENT--))
case $words[1] in
{}esac
)",
                names, cases);
}

std::string fish(const Commands& commands) {
  const auto plain = [](std::string_view text) { return replace_all(text, "'", "\\'"); };
  std::string text;
  for (const auto& command : commands) {
    text += format("complete -c gpuden -f -n __fish_use_subcommand -a {} -d '{}'\n", command.name,
                   plain(command.summary));
    if (const auto words = operand_words(command, "(gpuden ids 2>/dev/null)"); !words.empty())
      text +=
          format("complete -c gpuden -f -n '__fish_seen_subcommand_from {}' -a '{}'\n", command.name, words);
    for (const auto& option : command.options) {
      const std::string value = takes_path(option) ? " -r" : format(" -x -a '{}'", choices(option));
      text += format("complete -c gpuden -n '__fish_seen_subcommand_from {}'{} -l {}{} -d '{}'\n",
                     command.name, option.letter != 0 ? format(" -s {}", option.letter) : "", option.name,
                     option.value_name.empty() ? "" : value, plain(option.help));
    }
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  Commands commands;
  for (const auto describe : gpuden::cli::command_table()) commands.push_back(describe());
  const auto write = [&](const char* name, const std::string& text) {
    return static_cast<bool>(std::ofstream(format("{}/{}", std::string_view(argv[1]), name))
                             << text << std::flush);
  };
  const bool written = write("gpuden.1", man_page(commands)) && write("gpuden.bash", bash(commands)) &&
                       write("_gpuden", zsh(commands)) && write("gpuden.fish", fish(commands));
  return written ? 0 : 1;
}
