#include "cli/parse.hpp"

#include <getopt.h>

#include "cli/help.hpp"
#include "cli/output.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

// What getopt_long returns for the long form of the first option.
constexpr int kFirstLong = 256;

[[noreturn]] void reject(const std::string& problem, const std::string& help) {
  throw sys::usage_error(problem, help);
}

[[noreturn]] void reject_unknown(const Command& command, std::string_view word) {
  std::string help = format("`gpuden {} --help` lists the options", command.name);
  if (word.starts_with("--")) {
    std::vector<std::string_view> known{"help"};
    for (const auto& option : command.options) known.emplace_back(option.name);
    help = format("the nearest is --{}; {}", sys::nearest(word.substr(2), known), help);
  }
  reject(format("unknown option '{}'", word), help);
}

// The option that getopt_long has just found in `word`.
const Option& identify(const Command& command, int code, std::string_view word) {
  const int key = code == ':' ? optopt : code;
  const bool is_long = word.starts_with("--");
  word = word.substr(0, word.find('='));
  for (const auto& option : command.options) {
    // Abbreviations are refused: a later release's options could make them ambiguous.
    if (is_long ? word.substr(2) != option.name : key != option.letter) continue;
    if (code == ':')
      reject(format("--{} needs a value", option.name),
             format("write --{} {}", option.name, option.value_name));
    if (code == '?') reject(format("--{} takes no value", option.name), "");
    return option;
  }
  reject_unknown(command, is_long ? std::string(word) : std::string{'-', static_cast<char>(optopt)});
}

void apply(const Option& option, std::span<char*> words) {
  // getopt_long finds a value that may be omitted only after "=".
  const bool is_value_next =
      option.may_omit_value() && optarg == nullptr && optind < std::ssize(words) && words[optind][0] != '-';
  if (is_value_next) optarg = words[optind++];
  try {
    option.apply(option.value_name.empty() || optarg == nullptr ? "" : optarg);
  } catch (const sys::Error& error) {
    reject(format("--{}: {}", option.name, error.what()), error.help());
  }
}

}  // namespace

std::optional<Strings> parse(const Command& command, std::span<char*> words, bool& wants_json) {
  // With "+", options end at the first operand, so the wrapped program keeps its own.
  std::string letters = command.wraps_program ? "+:h" : "-:h";
  std::vector<option> table{{"help", no_argument, nullptr, 'h'}};
  for (const auto& option : command.options) {
    const bool takes_value = !option.value_name.empty();
    if (option.letter != 0) letters += std::string{option.letter} + (takes_value ? ":" : "");
    table.push_back(
        {option.name,
         option.may_omit_value() ? optional_argument : (takes_value ? required_argument : no_argument),
         nullptr, kFirstLong + static_cast<int>(table.size())});
  }
  table.emplace_back();

  Strings operands;
  std::exception_ptr first_error;
  for (int code = 0, position = optind; (code = getopt_long(static_cast<int>(words.size()), words.data(),
                                                            letters.c_str(), table.data(), nullptr)) != -1;
       position = optind) {
    if (code == 'h') {
      print(render_help(command));
      return std::nullopt;
    }
    if (code == 1) {
      operands.emplace_back(optarg);
      continue;
    }
    if (words[position] == std::string_view("--json")) wants_json = true;
    try {
      apply(identify(command, code, words[position]), words);
    } catch (const sys::Error&) {
      if (!first_error) first_error = std::current_exception();
    }
  }
  if (first_error) std::rethrow_exception(first_error);
  operands.insert(operands.end(), words.begin() + optind, words.end());
  if (command.operands.empty() && !operands.empty()) {
    reject(format("unexpected argument '{}'", operands[0]), format("see `gpuden {} --help`", command.name));
  }
  return operands;
}

void answer_without_command(const std::vector<Command>& commands, std::string_view word) {
  const std::string help = render_overview(commands);
  std::vector<std::string_view> names;
  for (const auto& command : commands) names.emplace_back(command.name);
  if (word.empty()) reject("no command given", help);
  if (word == "--version") return print("gpuden " GPUDEN_VERSION "\n");
  if (word == "--help" || word == "-h" || word == "help") return print(help + "\n");
  reject(format("unknown command '{}'", word),
         format("the nearest is '{}'; `gpuden --help` lists them", sys::nearest(word, names)));
}

std::string_view version() { return GPUDEN_VERSION; }

}  // namespace gpuden::cli
