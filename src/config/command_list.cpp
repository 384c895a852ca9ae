#include "config/command_list.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {

namespace {

constexpr std::size_t kLongest = 131071;  // the kernel's limit for one argument
constexpr std::size_t kMost = 200'000;

// What must be known of all lines before the first can be added. The list is read twice, since the lines
// themselves would take several times its size.
struct Outline {
  std::size_t number = 0;
  LineKind kind = LineKind::work;
  bool in_background = false;
  bool also_changes_shell = false;
};
using Lines = std::vector<Outline>;

struct Style {
  bool is_script = false;  // by its #! line
  // Then a line without & is meant to end before the next one starts. Otherwise all may run at once.
  bool uses_background = false;
  bool stops_on_error = false;
};

Lines read_lines(std::string_view text) {
  Lines lines;
  for_each_statement(text, [&](const Statement& statement) {
    if (statement.text.size() > kLongest)
      throw sys::Error(format("line {} is longer than the limit of 128 KiB", statement.line));
    if (lines.size() == kMost)
      throw sys::Error(format("the list has more commands than the limit of {}", kMost));
    const SweepLine line = read_sweep_line(statement);
    lines.push_back({line.number, line.kind, line.in_background, line.also_changes_shell});
  });
  return lines;
}

Style find_style(std::string_view text, const Lines& lines) {
  const auto is_in_background = [](const Outline& line) { return line.in_background; };
  Style style{.is_script = text.starts_with("#!"),
              .uses_background = std::ranges::any_of(lines, is_in_background)};
  if (!style.is_script) return style;
  bool names_shell = false;
  for (const auto word : sys::words(text.substr(2, text.find('\n') - 2))) {
    names_shell = names_shell || sys::is_one_of(sys::base_name(word), "sh bash dash ksh zsh");
    style.stops_on_error = style.stops_on_error || (word.starts_with('-') && sys::contains(word, 'e'));
  }
  if (!names_shell)
    reject_line(1, "this is not a script for sh or bash",
                "if it prints commands, pipe it into `gpuden each`");
  return style;
}

// A line serves the work only where there is other work to serve.
void settle_kinds(Lines& lines, const Style& style) {
  const auto is_work = [](const Outline& line) { return line.kind == LineKind::work; };
  const bool has_work = std::ranges::any_of(lines, is_work);
  const bool is_plain_list = !style.is_script && !style.uses_background;
  bool work_follows = false;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const LineKind kind = line->kind;
    const bool is_work_itself = (kind == LineKind::chore && !has_work) ||
                                (kind == LineKind::remark && (is_plain_list || !has_work)) ||
                                (kind == LineKind::exit && is_plain_list) ||
                                (kind == LineKind::sourcing && !work_follows);
    work_follows = work_follows || (kind != LineKind::sourcing && (is_work_itself || kind == LineKind::work));
    if (is_work_itself) line->kind = LineKind::work;
  }
}

// In a script, `cd a && train` also moves the next line. A list's author means the opposite.
void check_lasting_changes(const Lines& lines) {
  const Outline* changer = nullptr;
  for (const auto& line : lines) {
    if (line.kind != LineKind::work) continue;
    if (changer != nullptr && !line.also_changes_shell) {
      reject_line(changer->number,
                  format("it runs a command and also changes the shell for line {}", line.number),
                  "give the cd or export a line of its own, or put the whole line in ( )");
    }
    changer = line.also_changes_shell ? &line : nullptr;
  }
}

class ListBuilder {
 public:
  explicit ListBuilder(const Style& style) : style_(style), stops_on_error_(style.stops_on_error) {}

  void add(SweepLine line) {
    if (line.kind == LineKind::needless) return;
    if (line.kind == LineKind::wait) {
      after_wait_ = true;
    } else if (line.kind == LineKind::setup || line.kind == LineKind::sourcing) {
      add_setup(std::move(line));
    } else {
      add_command(std::move(line));
    }
  }

  CommandList finish() { return std::move(list_); }

 private:
  void add_setup(SweepLine line) {
    list_.add_setup(line.text);
    setup_hash_ = sys::fingerprint(setup_hash_ + line.text);
    if (line.gpus) gpus_ = std::move(line.gpus);
    if (line.highest_device) highest_device_ = line.highest_device;
    stops_on_error_ = line.stop_on_error.value_or(stops_on_error_);
  }

  void add_command(SweepLine line) {
    if (list_.setup_size() + line.text.size() > kLongest)
      throw sys::Error(
          format("line {} and the set-up before it are longer than the limit of 128 KiB", line.number));
    const bool is_chore = line.kind != LineKind::work;
    const bool touches_files = line.kind == LineKind::chore;
    // Stored results name commands by these keys, so how they are made must never change.
    const std::string text = sys::replace_all(line.text, "\\\n", "");
    const std::string hash = sys::fingerprint(setup_hash_ + std::string(sys::trim(text)));
    list_.add(
        {.line = line.number,
         .text = std::move(line.text),
         .key = format("{}.{}", hash, ++repeats_[sys::to_number<std::uint64_t>(hash, 16).value_or(0)]),
         .setup_size = list_.setup_size(),
         .gpus = line.gpus ? line.gpus : gpus_,
         .highest_device = is_chore ? std::nullopt : std::max(line.highest_device, highest_device_),
         .is_chore = is_chore,
         .awaits_earlier = std::exchange(after_wait_, false) || (touches_files && !style_.uses_background),
         .holds_up_later = is_chore || (style_.uses_background && !line.in_background),
         .failure_ends_sweep = stops_on_error_ && !line.in_background});
  }

  Style style_;
  CommandList list_;
  std::string setup_hash_;
  std::unordered_map<std::uint64_t, int> repeats_;
  std::optional<GpuWish> gpus_;
  std::optional<int> highest_device_;
  bool stops_on_error_;
  bool after_wait_ = false;
};

}  // namespace

CommandList parse_command_list(std::string_view text) {
  if (sys::contains(text, '\0')) throw sys::Error("the list is not text");
  std::string converted;
  if (sys::contains(text, '\r')) {
    converted = sys::replace_all(sys::replace_all(text, "\r\n", "\n"), "\r", "\n");
    text = converted;
  }
  Lines lines = read_lines(text);
  const Style style = find_style(text, lines);
  settle_kinds(lines, style);
  if (style.is_script) check_lasting_changes(lines);

  ListBuilder builder(style);
  auto outline = lines.begin();
  for_each_statement(text, [&](const Statement& statement) {
    if (outline->kind == LineKind::exit) return;
    SweepLine line = read_sweep_line(statement);
    line.kind = (outline++)->kind;
    builder.add(std::move(line));
  });
  return builder.finish();
}

}  // namespace gpuden::config
