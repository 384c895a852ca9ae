#include "config/sweep_line.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

using Parts = std::span<const SimpleCommand>;

constexpr std::string_view kMasks = "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES";

constexpr std::string_view kSetupPrograms =
    "export cd pushd popd set unset ulimit umask alias shopt declare typeset readonly module ml deactivate";
constexpr std::string_view kChorePrograms =
    "mkdir rm rmdir cp mv ln touch chmod tar unzip rsync wget curl git pip pip3 make";
constexpr std::string_view kRemarkPrograms = "echo printf sleep date hostname pwd";
// Set-up runs again before each command, so it may ask only what has the same answer each time.
constexpr std::string_view kSteadyPrograms =
    "dirname basename pwd cd realpath readlink conda micromamba mamba pyenv cat echo printf seq expr "
    "hostname "
    "whoami id nproc which command git";

bool is_among(std::string_view word, std::string_view list) { return sys::contains(sys::words(list), word); }
bool has(std::string_view text, std::string_view part) { return sys::has_part(text, part); }

bool mentions(const SimpleCommand& part, std::string_view text) {
  return std::ranges::any_of(part.words, [&](auto word) { return has(word, text); });
}

std::string_view argument(const SimpleCommand& part) {
  return part.start() + 1 < part.words.size() ? part.words[part.start() + 1] : std::string_view{};
}

// Nothing for a part that takes the kind of its neighbours, such as a test.
std::optional<LineKind> kind_of(const SimpleCommand& part) {
  const auto program = part.program();
  const bool is_test = is_among(program, "[ [[ test") || (!part.words.empty() && part.words.back() == "]]");
  const bool is_guard = is_among(program, "exit true :") && part.ended_by != "&";
  if (part.words.empty() || is_test || is_guard) return std::nullopt;
  if (program == "wait") return LineKind::wait;
  const bool kills_on_exit = program == "trap" && mentions(part, "kill");
  if (program == "disown" || kills_on_exit || (program.empty() && mentions(part, "$!")))
    return LineKind::needless;
  if (program == "source" || program == ".") return LineKind::sourcing;
  const bool switches_environment = is_among(program, "conda mamba micromamba spack pyenv") &&
                                    is_among(argument(part), "activate deactivate load shell");
  const bool evaluates_output =
      program == "eval" && (argument(part).starts_with("\"$(") || argument(part).starts_with("$("));
  const bool is_arithmetic = program.starts_with("((") || program == "let";
  if (program.empty() || is_among(program, kSetupPrograms) || switches_environment || evaluates_output ||
      is_arithmetic)
    return LineKind::setup;
  if (mentions(part, "_VISIBLE_DEVICES") || mentions(part, "GPUDEN_")) return LineKind::work;
  if (is_among(program, kChorePrograms)) return LineKind::chore;
  return is_among(program, kRemarkPrograms) && !mentions(part, "$(") ? LineKind::remark : LineKind::work;
}

void classify(const Statement& statement, Parts parts, SweepLine& line) {
  std::set<LineKind> kinds;
  for (const auto& part : parts) {
    const auto kind = kind_of(part);
    const bool changes_shell = kind == LineKind::setup || kind == LineKind::sourcing;
    if (kind && !(changes_shell && part.in_subshell)) kinds.insert(*kind);
  }
  const bool changes_shell = kinds.contains(LineKind::setup) || kinds.contains(LineKind::sourcing);
  const bool is_plain_exit = parts.size() == 1 && parts[0].program() == "exit" &&
                             (argument(parts[0]).empty() || argument(parts[0]) == "0");
  // Making a folder twice does no harm, so `mkdir -p out && cd out` can be set-up.
  const auto is_repeatable = [](const SimpleCommand& part) {
    return kind_of(part) != LineKind::chore || (part.program() == "mkdir" && argument(part) == "-p");
  };
  const bool has_work =
      kinds.contains(LineKind::work) || (changes_shell && !std::ranges::all_of(parts, is_repeatable));

  if (statement.defines_function) {
    line.kind = LineKind::setup;
  } else if (is_plain_exit) {
    line.kind = LineKind::exit;
  } else if (has_work || kinds.empty() || line.in_background) {
    line.also_changes_shell = changes_shell && !line.in_background;
  } else if (changes_shell) {
    line.kind = kinds.contains(LineKind::sourcing) ? LineKind::sourcing : LineKind::setup;
  } else {
    line.kind = *kinds.begin();
    const bool starts_work =
        std::ranges::any_of(parts, [](const auto& part) { return part.ended_by == "&"; });
    if (starts_work) line.kind = LineKind::work;
  }
}

// The part whose `&` puts the whole statement in the background. Only a pause or bookkeeping may follow it.
const SimpleCommand* find_final_ampersand(const Statement& statement) {
  for (auto part = statement.parts.rbegin(); part != statement.parts.rend(); ++part) {
    if (part->ended_by == "&") return part->is_nested ? nullptr : &*part;
    if (part->program() != "sleep" && kind_of(*part) != LineKind::needless &&
        !(part->program() == "echo" && mentions(*part, "$!")))
      break;
  }
  return nullptr;
}

void check_background(std::size_t line, Parts parts, bool ends_in_background) {
  bool is_unwatched = false;
  for (const auto& part : parts) {
    if (is_among(part.program(), "wait kill pkill")) is_unwatched = false;
    if (part.ended_by == "&" && !(ends_in_background && &part == &parts.back())) is_unwatched = true;
  }
  if (is_unwatched)
    reject_line(line, "it starts work with & and does not wait for it",
                "give each command a line of its own, or end this one with `wait`");
}

void check_programs(std::size_t line, Parts parts) {
  for (const auto& part : parts) {
    const auto program = part.program();
    if (program.starts_with('-') && part.words[part.start()] == program)
      reject_line(line, format("it starts with the option '{}'", program),
                  "the line above must end in a backslash, with nothing after it");
    if (is_among(program, "screen tmux setsid"))
      reject_line(line, format("{} would take the work away from its GPUs", program),
                  "list the command itself, and use `gpuden each --detach`");
    if (program == "unset" && mentions(part, "_VISIBLE_DEVICES"))
      reject_line(line, "it unsets the mask that gpuden sets", "remove that");
  }
  const SimpleCommand& first = parts.front();
  const bool redirects_shell =
      first.program() == "exec" && argument(first).find_first_of("<>") != std::string_view::npos;
  const bool is_lone_trap = first.program() == "trap" && kind_of(first) != LineKind::needless;
  if (parts.size() == 1 && (redirects_shell || is_lone_trap || is_among(first.program(), "read shift")))
    reject_line(
        line, format("`{}` cannot reach the other lines, which run in shells of their own", first.program()),
        "remove it");
  const bool needs_earlier_line =
      mentions(first, "$?") || (first.program() == "kill" && mentions(first, "$") && !mentions(first, "$$"));
  if (needs_earlier_line && first.program() != "trap" && !mentions(first, "'"))
    reject_line(line, "it refers to another line's process or result", "join the two on one line");
}

void check_repeatable(const Statement& statement) {
  const std::string_view code = statement.code;
  const char* help = "set-up runs again before each command; export the value before `gpuden each` instead";
  for (const std::string_view changing : {"RANDOM", "$$", "$1", "${1}", "$2", "${2}", "$@", "$*"}) {
    const bool is_there = changing == "RANDOM"
                              ? has(code, "$RANDOM") || has(code, "(RANDOM") || has(code, "( RANDOM")
                              : has(code, changing);
    if (is_there) reject_line(statement.line, format("{} has no one value in a sweep", changing), help);
  }
  bool in_backquotes = false;
  for (std::size_t at = 0; at < code.size(); ++at) {
    const bool is_backquote = code[at] == '`' && (in_backquotes = !in_backquotes);
    const bool is_substitution = code.substr(at).starts_with("$(") && !code.substr(at).starts_with("$((");
    if (!is_backquote && !is_substitution) continue;
    const auto inside = sys::trim(code.substr(at + (is_backquote ? 1 : 2)));
    const auto program = sys::base_name(inside.substr(0, inside.find_first_of(" )`")));
    if (!is_among(program, kSteadyPrograms))
      reject_line(statement.line, format("`{}` may answer differently each time", program), help);
  }
}

std::optional<bool> read_stop_on_error(Parts parts) {
  std::optional<bool> stops;
  for (const auto& part : parts) {
    for (std::size_t i = 1; part.program() == "set" && i < part.words.size(); ++i) {
      const auto word = part.words[i] == "errexit" ? part.words[i - 1] : part.words[i];
      const bool is_about_errors = part.words[i] == "errexit" || sys::contains(word, 'e');
      if (is_about_errors && (word.starts_with('-') || word.starts_with('+'))) stops = word.starts_with('-');
    }
  }
  return stops;
}

GpuWish read_wish(std::size_t line, std::string_view word) {
  std::string value(word.substr(word.find('=') + 1));
  std::erase_if(value, [](char letter) { return letter == '"' || letter == '\'' || letter == ' '; });
  GpuWish wish;
  if (value == "-1") return wish;
  for (const auto id : sys::split(value, ',')) {
    const auto number = sys::to_number<std::uint8_t>(id);
    if (id.empty()) continue;
    if (!number && !id.starts_with("GPU-") && !id.starts_with("MIG-"))
      reject_line(line, format("cannot tell how many GPUs {} means", word),
                  "remove it, since gpuden sets the mask; -g says how many");
    ++wish.count;
    if (number) wish.preferred.push_back(GpuIndex{*number});
  }
  return wish;
}

void note_numbers_after(std::string_view label, std::string_view code, SweepLine& line) {
  for (auto at = code.find(label); at != std::string_view::npos; at = code.find(label, at + 1)) {
    const auto rest = code.substr(at + label.size());
    for (const auto number : sys::split(rest.substr(0, rest.find_first_not_of("0123456789,")), ','))
      line.highest_device =
          std::max<std::optional<int>>(line.highest_device, sys::to_number<std::uint8_t>(number));
  }
}

// A line's one mask says how many GPUs it needs. Several different ones can only count within its lease.
std::string take_out_masks(const Statement& statement, std::string_view code, SweepLine& line) {
  std::vector<std::string_view> masks;
  for (const auto& part : statement.parts) {
    for (const auto word : is_among(part.program(), "echo printf") ? std::span(part.words).first(part.start())
                                                                   : std::span(part.words)) {
      const bool is_gpudens = has(word, "$GPUDEN_") || has(word, "${GPUDEN_") || has(word, "$CUDA_VISIBLE") ||
                              has(word, "${CUDA_VISIBLE");
      if (is_among(assigned_name(word), kMasks) && !is_gpudens && word.data() < code.data() + code.size())
        masks.push_back(word);
    }
  }
  if (masks.empty()) return std::string(code);
  if (statement.defines_function)
    reject_line(line.number, "a function sets the mask",
                "remove that, since gpuden sets it; -g says how many");
  for (const auto mask : masks) line.gpus = read_wish(line.number, mask);
  if (std::ranges::count(masks, masks[0]) != std::ssize(masks)) {
    line.gpus.reset();
    return std::string(code);
  }
  std::string text(code);
  for (auto mask = masks.rbegin(); mask != masks.rend(); ++mask)
    text.replace(mask->data() - code.data(), mask->size(), kInPlaceOfMask);
  return text;
}

}  // namespace

SweepLine read_sweep_line(const Statement& statement) {
  SweepLine line{.number = statement.line};
  Parts parts = statement.parts;
  std::string_view code = statement.code;
  if (const SimpleCommand* last = find_final_ampersand(statement)) {
    line.in_background = true;
    parts = parts.first(last - parts.data() + 1);
    code = code.substr(0, last->ended_by.data() - code.data());
  }
  classify(statement, parts, line);
  if (statement.has_long_loop && !statement.defines_function && line.kind != LineKind::wait) {
    reject_line(line.number, "a loop would run all of its commands as one",
                "put `echo` before the command in it, and use: bash FILE | gpuden each");
  }
  check_background(line.number, parts, line.in_background);
  if (!statement.defines_function) check_programs(line.number, parts);
  const bool is_setup = line.kind == LineKind::setup || line.kind == LineKind::sourcing;
  if (is_setup && !statement.defines_function) {
    check_repeatable(statement);
    line.stop_on_error = read_stop_on_error(parts);
  }

  line.text = take_out_masks(statement, code, line);
  if (!is_setup && line.text == statement.code) line.text = statement.text;
  // The commands must not run in the wrong folder.
  if (is_setup && parts.size() == 1 && parts[0].program() == "cd" && parts[0].ended_by.empty())
    line.text += " || exit";
  if (line.kind == LineKind::work || is_setup) {
    const std::string_view left = line.text == statement.text ? code : line.text;
    for (const std::string_view label : {"cuda:", "_VISIBLE_DEVICES="}) note_numbers_after(label, left, line);
  }
  return line;
}

}  // namespace gpuden::config
