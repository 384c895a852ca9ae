#include "config/command_list.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "config/gpu_mentions.hpp"
#include "config/outline.hpp"
#include "config/script_checks.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

// Each command runs in a shell of its own, after the set-up above it. That is what bash would have done as
// long as the set-up gives the same result each time, and no later line needs what a command has done to its
// shell. A file that breaks either condition is refused.
namespace gpuden::config {
namespace {

using Parts = std::span<const SimpleCommand>;

// The options on a #! line, such as "eu".
std::string read_shells_options(std::string_view text) {
  if (!text.starts_with("#!")) return "";
  bool names_shell = false;
  std::string options;
  for (const auto word : sys::words(text.substr(2, text.find('\n') - 2))) {
    if (names_shell && word.starts_with('-') && !word.starts_with("--")) options += word;
    names_shell = names_shell || sys::is_one_of(sys::base_name(word), "sh bash dash ksh zsh");
  }
  if (!names_shell)
    reject_line(1, "this is not a script for sh or bash",
                "if it prints commands, pipe it into `gpuden each`");
  std::erase_if(options, [](char letter) { return !sys::contains(std::string_view("aefux"), letter); });
  return options;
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

// The commands must not run in the wrong folder.
std::string guard_folder(const std::string& setup, Parts parts) {
  const bool is_lone_cd = parts.size() == 1 && parts[0].program() == "cd" && !sys::trim(setup).ends_with(';');
  return is_lone_cd ? setup + " || exit" : setup;
}

// `[ -e model ] && evaluate` has not failed if there is no model.
std::string forgive_test(std::string text, Parts parts) {
  const auto is_chained = [](const SimpleCommand& part) { return part.ended_by == "&&" && !part.is_nested; };
  const bool is_conditional = parts.size() > 1 && is_test(parts[0]) && parts.back().ended_by.empty() &&
                              !parts.back().is_nested &&
                              std::ranges::all_of(parts.first(parts.size() - 1), is_chained);
  if (!is_conditional || !text.starts_with(parts[0].words[0])) return text;
  const std::size_t end_of_test = parts[0].ended_by.data() - parts[0].words[0].data();
  return format("if {}; then {}\nfi", sys::trim(text.substr(0, end_of_test)),
                sys::trim(text.substr(end_of_test + 2)));
}

class ListBuilder {
 public:
  ListBuilder(Outline outline, const std::string& shells_options)
      : outline_(std::move(outline)), stops_on_error_(sys::contains(shells_options, 'e')) {
    if (!shells_options.empty()) list_.add_setup("set -" + shells_options);
  }

  void add(const Statement& statement) {
    if (has_exited_) return;
    const Foreground line = bring_to_foreground(statement);
    const Effects effects = reader_.of(line.parts);
    const SimpleCommand& first = line.parts[0];
    const bool is_alone = line.parts.size() == 1 && !line.was_in_background && !first.is_nested;
    if (is_wait(line, effects)) return add_wait(statement.line, line.parts, effects);
    if (!outline_.script_because) return add_listed(statement, line, effects);

    if (is_alone && first.program() == "exit") {
      has_exited_ = true;
      if (first.arguments().empty() || sys::is_one_of(first.arguments()[0], "0 $?")) return;
    }
    if (is_alone && is_killing_trap(first)) return background_.note_trap(statement.line);
    if (!line.was_in_background && std::ranges::all_of(line.parts, is_bookkeeping))
      return note_pids(line.parts);
    add_scripted(statement, line, effects);
    reader_.learn_functions(statement);
  }

  SweepFile finish() {
    background_.check_at_end();
    return {std::move(list_), outline_.script_because};
  }

 private:
  void add_wait(std::size_t number, Parts parts, const Effects& effects) {
    const auto names_job = [](const SimpleCommand& part) {
      return part.program() == "wait" && part.mentions("$");
    };
    const bool ignores_failure = calls(parts, "true : echo") || !reader_.of(parts.back()).assigned.empty();
    const bool ends_on_failure = effects.may_exit || (stops_on_error_ && !ignores_failure);
    after_wait_ = true;
    if (ends_on_failure && std::ranges::any_of(parts, names_job)) wait_needs_success_ = true;
    background_.note_wait(number, parts);
    lost_.add(number, effects);
  }

  void note_pids(Parts parts) {
    for (const SimpleCommand& part : parts) {
      if (!part.program().empty() || !part.mentions("$!")) continue;
      background_.note_pid();
      pids_.merge(reader_.of(part).assigned);
    }
  }

  void check_needs_no_pid(std::size_t number, Parts parts) const {
    const bool ends_programs = calls(parts, "pkill killall") && background_.is_any_running();
    bool reads_pid = false;
    for (const SimpleCommand& part : parts) {
      for (const std::string& pid : pids_) {
        const auto reads_it = [&](std::string_view word) { return reads_variable(word, pid); };
        if (part.program() != "echo" && std::ranges::any_of(part.words, reads_it)) reads_pid = true;
      }
    }
    if (ends_programs || reads_pid)
      reject_line(number, "it refers to another line's process",
                  format("join the two on one line, {}", kRunItWhole));
  }

  // In a list of nothing but `echo` and `sleep`, those are the work.
  void add_listed(const Statement& statement, const Foreground& line, const Effects& effects) {
    check_line(statement.line, line.parts);
    const GpuMentions gpus = gpu_reader_.read(statement.line, line.code, line.parts, reader_);
    add_command({.line = statement.line,
                 .text = gpus.text == statement.code ? std::string(statement.text) : gpus.text,
                 .gpus = gpus.wish,
                 .highest_device = gpus.highest_device,
                 .is_chore = effects.runs != Runs::work && outline_.last_work > 0});
  }

  void add_scripted(const Statement& statement, const Foreground& line, Effects effects) {
    const std::size_t number = statement.line;
    check_line(number, line.parts);
    check_script_line(number, line.parts);
    check_needs_no_pid(number, line.parts);
    lost_.check_not_needed(number, line.parts, reader_);
    const GpuMentions gpus = gpu_reader_.read(number, line.code, line.parts, reader_);

    // Set-up for a single command runs once, like any line. What is sourced for no work is the work.
    const bool runs_once = outline_.is_followed_by_one_command_of_work(number);
    const bool is_work_itself = effects.sources && outline_.last_work < number;
    const bool only_assigns = effects.changes_anything() && line.parts.size() == 1;
    const bool is_lasting = !line.was_in_background && !is_work_itself;
    const bool sets_up = is_lasting && (is_setup(effects) || (runs_once && only_assigns));
    const bool is_repeated = sets_up ? !runs_once : is_lasting && outline_.last_command > number;
    if (is_repeated) check_sourced_files(number, line.parts);
    if (is_work_itself) effects.runs = Runs::work;

    if (!sets_up || effects.may_exit) add_script_command(statement, line, effects, gpus);
    if (sets_up) {
      const std::string text = guard_folder(gpus.text, line.parts);
      setup_hash_ = sys::fingerprint(setup_hash_ + text);
      add_setup(text, line.parts, gpus);
    } else if (is_lasting) {
      keep_changes(number, line.parts, effects, gpus);
    } else if (is_work_itself) {
      lost_.add(number, effects);
    }
    if (line.keeps_pid) note_pids(Parts(statement.parts).subspan(line.parts.size()));
  }

  void add_setup(const std::string& text, Parts parts, const GpuMentions& gpus) {
    list_.add_setup(text);
    if (gpus.wish) gpus_ = gpus.wish;
    highest_device_ = std::max(highest_device_, gpus.highest_device);
    stops_on_error_ = read_stop_on_error(parts).value_or(stops_on_error_);
    lost_.forget(reader_.of(parts));
    shared_.note_setup(parts);
  }

  // In `cd a && train; cd ..`, each `cd` is set-up for the later lines, since it runs whatever `train` does.
  void keep_changes(std::size_t number, Parts parts, const Effects& of_line, const GpuMentions& gpus) {
    bool is_certain = true;
    bool has_run_something = false;
    for (const SimpleCommand& part : parts) {
      Effects effects = part.in_function ? Effects{.changes_shell = true} : reader_.of(part);
      const bool is_piped = part.ended_by.starts_with('|') && part.ended_by != "||";
      if (is_certain && !is_piped && !part.is_nested && is_setup(effects) && part.program() != "trap") {
        const bool is_mask = part.mentions("_VISIBLE_DEVICES=") && gpus.wish;
        const std::string text(part.words.front().begin(), part.words.back().end());
        const std::string own_text = is_mask ? take_out_mask(text, part) : text;
        add_setup(guard_folder(own_text, {&part, 1}), {&part, 1},
                  {.wish = is_mask ? gpus.wish : std::nullopt});
      } else {
        has_run_something = true;
        effects.unsteady =
            of_line.runs == Runs::work && parts.size() > 1 ? effects.unsteady : of_line.unsteady;
        lost_.add(number, effects);
      }
      is_certain = part.ended_by == ";" || (part.ended_by == "&&" && !has_run_something);
    }
  }

  static std::string take_out_mask(std::string text, const SimpleCommand& part) {
    for (const std::string_view word : part.words) {
      if (assigned_name(word).ends_with("_VISIBLE_DEVICES"))
        text = sys::replace_all(text, word, kInPlaceOfMask);
    }
    return text;
  }

  void add_script_command(const Statement& statement, const Foreground& line, const Effects& effects,
                          const GpuMentions& gpus) {
    const bool is_work = effects.runs == Runs::work;
    const bool is_foreground = !line.was_in_background;
    if (line.parts[0].program() == "wait") add_wait(statement.line, line.parts.first(1), {});
    shared_.check_command(statement.line, line.parts, effects.runs, statement.line >= outline_.last_command);
    background_.note_command(is_work && is_foreground);
    if (!is_foreground) {
      const bool may_be_monitor =
          statement.code.starts_with("while") || calls(line.parts, "tail tensorboard nvidia-smi");
      background_.add(statement.line, may_be_monitor);
    }
    add_command({.line = statement.line,
                 .text = gpus.text == statement.code ? std::string(statement.text) : gpus.text,
                 .gpus = gpus.wish ? gpus.wish : gpus_,
                 .highest_device = is_work ? std::max(gpus.highest_device, highest_device_) : std::nullopt,
                 .is_chore = !is_work,
                 .holds_up_later = is_foreground,
                 .failure_ends_sweep = stops_on_error_ && is_foreground,
                 .may_end_script = is_foreground,
                 .is_loop = statement.has_loop && is_foreground,
                 .pause = line.pause},
                line.parts);
    if (is_foreground && line.parts.size() > 1 &&
        line.parts.back().words == std::vector<std::string_view>{"wait"})
      add_wait(statement.line, line.parts.last(1), {});
  }

  void add_command(ListedCommand command, Parts parts = {}) {
    if (list_.setup_size() + command.text.size() > kLongestScript)
      throw sys::Error(
          format("line {} and the set-up before it are longer than the limit of 128 KiB", command.line));
    // Stored results name commands by these keys, so how they are made must never change.
    const std::string text = sys::replace_all(command.text, "\\\n", "");
    const std::string hash = sys::fingerprint(setup_hash_ + std::string(sys::trim(text)));
    command.key = format("{}.{}", hash, ++repeats_[sys::to_number<std::uint64_t>(hash, 16).value_or(0)]);
    command.text = forgive_test(std::move(command.text), parts);
    command.setup_size = list_.setup_size();
    command.awaits_earlier = std::exchange(after_wait_, false);
    command.needs_earlier_success = std::exchange(wait_needs_success_, false);
    list_.add(command);
  }

  Outline outline_;
  EffectReader reader_;
  GpuReader gpu_reader_;
  BackgroundLines background_;
  LostChanges lost_;
  SharedThings shared_;
  std::set<std::string> pids_;  // the variables that hold one
  CommandList list_;
  std::string setup_hash_;
  std::unordered_map<std::uint64_t, int> repeats_;
  std::optional<GpuWish> gpus_;
  std::optional<int> highest_device_;
  bool stops_on_error_;
  bool after_wait_ = false;
  bool wait_needs_success_ = false;
  bool has_exited_ = false;
};

}  // namespace

SweepFile parse_command_list(std::string_view text, std::string_view file_name) {
  if (sys::contains(text, '\0')) throw sys::Error("the list is not text");
  std::string converted;
  if (sys::contains(text, '\r')) {
    converted = sys::replace_all(sys::replace_all(text, "\r\n", "\n"), "\r", "\n");
    text = converted;
  }
  const std::string shells_options = read_shells_options(text);
  check_no_directives(text);
  ListBuilder builder(read_outline(text, file_name), shells_options);
  for_each_statement(text, [&](const Statement& statement) { builder.add(statement); });
  return builder.finish();
}

}  // namespace gpuden::config
