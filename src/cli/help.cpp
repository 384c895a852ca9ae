#include "cli/help.hpp"

#include <array>
#include <map>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct Task {
  std::string_view title;
  std::string_view members;
  std::string_view example;
};

constexpr std::array kCommandsByTask{
    Task{"Run something", "run submit each", "gpuden run -g 2 -t 8h -- python train.py"},
    Task{"Work interactively", "reserve release kernel env",
         R"-(gpuden reserve -t 2h && eval "$(gpuden env)")-"},
    Task{"Follow and change your jobs", "jobs logs wait cancel rerun extend promote hold clean",
         "gpuden logs -f 3fa9"},
    Task{"See the machine", "status report metrics demo", "gpuden status --watch"},
    Task{"Find out what is wrong", "doctor explain snapshot", "gpuden explain train.log"},
    Task{"Look after the machine", "drain guard site", R"(sudo gpuden drain -n "back at noon")"},
};

constexpr std::array kOptionsByTask{
    Task{"Choose GPUs", "gpus gpu-ids model min-mem debuggable share in", "-g 2 --model A100"},
    Task{"CPUs and memory", "cpus mem threads", "--threads 4"},
    Task{"Waiting and time", "wait no-wait time grace wait-all at while", "-w 10m -t 8h"},
    Task{"The job's surroundings", "fence per-rank uuids private-tmp tmp-dir opencl", "--fence off"},
};

std::string render_option(const Option& option) {
  const std::string letter = option.letter != 0 ? format("-{},", option.letter) : "";
  return format("  {:3} {:<17} {}\n", letter, format("--{} {}", option.name, option.value_name), option.help);
}

// A few need no headings.
std::string render_options(std::vector<Option> options) {
  constexpr std::size_t kFew = 10;
  const bool has_headings = options.size() > kFew;
  std::string text;
  for (const Task& task : kOptionsByTask) {
    std::string lines;
    std::erase_if(options, [&](const Option& option) {
      const bool belongs = has_headings && sys::contains(sys::words(task.members), option.name);
      if (belongs) lines += render_option(option);
      return belongs;
    });
    if (!lines.empty()) text += format("{}, as in {}:\n{}\n", task.title, task.example, lines);
  }
  if (has_headings) text += "Other options:\n";
  for (const Option& option : options) text += render_option(option);
  return text + render_option({'h', "help", "", "Show this help"});
}

}  // namespace

std::string_view example_of(const Command& command) {
  static const std::map<std::string_view, std::string_view> kExamples{
      {"run", "gpuden run -g 2 -t 8h -- python train.py"},
      {"submit", "gpuden submit --name train -t 12h -- python train.py"},
      {"each", "gpuden each --detach sweep.txt"},
      {"reserve", R"(gpuden reserve -g 2 --at "fri 9:00" -t 4h)"},
      {"release", "gpuden release"},
      {"kernel", "gpuden kernel install -t 8h --python ~/venv"},
      {"env", R"-(eval "$(gpuden env)")-"},
      {"jobs", "gpuden jobs --all"},
      {"logs", "gpuden logs -f train"},
      {"wait", "gpuden wait train && echo done"},
      {"cancel", "gpuden cancel 3fa9"},
      {"rerun", "gpuden rerun --failed"},
      {"clean", "gpuden clean --older-than 30d"},
      {"extend", "gpuden extend 3fa9 2h"},
      {"promote", "gpuden promote 3fa9"},
      {"hold", "gpuden hold grid"},
      {"status", "gpuden status --hosts gpu1,gpu2"},
      {"report", "gpuden report --since mon --html >use.html"},
      {"metrics", "gpuden metrics >gpuden.prom"},
      {"demo", "gpuden demo"},
      {"doctor", "gpuden doctor --python ~/venv"},
      {"explain", "gpuden explain train.log"},
      {"snapshot", "gpuden snapshot >host.json"},
      {"drain", R"(sudo gpuden drain -G 2,3 -n "back at noon")"},
      {"guard", "sudo gpuden guard install"},
      {"site", "gpuden site hook slurm"}};
  const auto found = kExamples.find(command.name);
  return found == kExamples.end() ? "" : found->second;
}

std::string render_help(const Command& command) {
  std::string text = format("{}.\n\nUsage: gpuden {} [OPTIONS]{}\n", command.summary, command.name,
                            command.operands.empty() ? "" : " " + command.operands);
  if (const auto example = example_of(command); !example.empty()) text += format("Example: {}\n", example);
  text += "\n" + render_options(command.options);
  return command.details.empty() ? text : format("{}\n{}\n", text, command.details);
}

std::string render_overview(const std::vector<Command>& commands) {
  std::string text = "gpuden gives each job its own GPUs, CPU threads and temp folder.\n\n";
  text += "Usage: gpuden COMMAND [OPTIONS] | --version\n";
  for (const Task& task : kCommandsByTask) {
    text += format("\n{}, as in: {}\n", task.title, task.example);
    for (const auto name : sys::words(task.members)) {
      const auto command =
          std::ranges::find_if(commands, [&](const Command& each) { return each.name == name; });
      text += format("  {:<9} {}\n", name, command->summary);
    }
  }
  return text + "\n`gpuden COMMAND --help` lists a command's options.";
}

}  // namespace gpuden::cli
