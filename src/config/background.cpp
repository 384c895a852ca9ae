#include "config/background.hpp"

#include <algorithm>

#include "config/units.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

using sys::is_one_of;

constexpr const char* kServerHelp =
    "if it ends by itself, end the file with `wait`; give a server one line with its client:\n"
    "(server & client; code=$?; kill $!; wait; exit $code)";

std::optional<int> read_pause(const SimpleCommand& part) {
  if (part.program() != "sleep" || part.arguments().size() != 1) return std::nullopt;
  try {
    const sys::Duration pause = parse_duration(with_seconds_if_bare(part.arguments()[0]));
    return std::chrono::floor<std::chrono::seconds>(pause).count();
  } catch (const sys::Error&) {
    return std::nullopt;
  }
}

void check_waits_for_its_own(const Statement& statement, const Foreground& line) {
  bool is_unwatched = false;
  for (const SimpleCommand& part : line.parts) {
    const bool is_final = line.was_in_background && &part == &line.parts.back();
    if (is_one_of(part.program(), "wait kill pkill")) is_unwatched = false;
    if (part.ended_by == "&" && !is_final) is_unwatched = true;
  }
  if (!is_unwatched) return;
  if (statement.has_loop)
    reject_line(statement.line, "a loop starts work with & and does not wait for it",
                "put `echo` before the command in it, and use: bash FILE | gpuden each");
  reject_line(statement.line, "it starts work with & and does not wait for it",
              "give each command a line of its own, or end this one with `wait`");
}

}  // namespace

Foreground bring_to_foreground(const Statement& statement) {
  Foreground line{statement.parts, statement.code};
  int pause = 0;
  bool keeps_pid = false;
  for (auto part = statement.parts.rbegin(); part != statement.parts.rend() && !part->is_nested; ++part) {
    if (part->ended_by == "&") {
      line = {line.parts.first(statement.parts.rend() - part),
              line.code.substr(0, part->ended_by.data() - line.code.data()), true, pause, keeps_pid};
      break;
    }
    const auto seconds = read_pause(*part);
    if (!seconds && !is_bookkeeping(*part)) break;
    pause = std::max(pause, seconds.value_or(0));
    keeps_pid = keeps_pid || (part->program().empty() && part->mentions("$!"));
  }
  check_waits_for_its_own(statement, line);
  return line;
}

bool is_bookkeeping(const SimpleCommand& part) {
  const bool notes_or_prints = part.program().empty() || is_one_of(part.program(), "echo printf");
  return part.program() == "disown" || (notes_or_prints && part.mentions("$!"));
}

bool is_killing_trap(const SimpleCommand& part) {
  if (part.program() != "trap" || !part.mentions("kill") || part.arguments()[0].size() < 2) return false;
  const std::string_view quoted = part.arguments()[0];
  bool does_more = false;
  const bool is_read = for_each_part(quoted.substr(1, quoted.size() - 2), [&](const SimpleCommand& each) {
    if (!is_one_of(each.program(), "kill pkill jobs xargs wait trap exit echo true")) does_more = true;
  });
  return is_read && !does_more;
}

void BackgroundLines::add(std::size_t line, bool may_never_end) {
  if (count_++ == 0) first_ = line;
  if (may_never_end && !endless_) endless_ = line;
}

void BackgroundLines::note_wait(std::size_t line, std::span<const SimpleCommand> parts) {
  const bool goes_through_list = std::ranges::any_of(parts, [](const SimpleCommand& part) {
    return part.mentions("[@]") || part.mentions("[*]") || part.program() == "for";
  });
  for (const SimpleCommand& part : parts) {
    if (part.program() != "wait") continue;
    const auto is_job = [](std::string_view word) {
      return word.find_first_of("$%") != std::string_view::npos;
    };
    const auto named = static_cast<std::size_t>(std::ranges::count_if(part.arguments(), is_job));
    const bool lists_jobs =
        std::ranges::any_of(parts, [](const auto& each) { return each.mentions("jobs -p"); });
    if (sys::contains(part.arguments(), "-n")) continue;
    if (named == 0 || lists_jobs) awaited_ = count_;
    awaited_ += goes_through_list ? pids_ : named;
  }
  partial_wait_ = line;
  if (awaited_ < count_) return;
  count_ = pids_ = awaited_ = 0;
  partial_wait_.reset();
  endless_.reset();
}

void BackgroundLines::check_waits_for_all() const {
  if (partial_wait_)
    reject_line(*partial_wait_, "it waits for only some of the lines with &",
                "write `wait` alone, which waits for all");
}

void BackgroundLines::note_command(bool is_foreground_work) {
  check_waits_for_all();
  if (is_foreground_work && count_ > 0 && !endless_) endless_ = first_;
}

void BackgroundLines::check_at_end() const {
  check_waits_for_all();
  if (trap_ && count_ > 0)
    reject_line(first_,
                format("the trap on line {} would end it, and a sweep runs each line to its end", *trap_),
                kServerHelp);
  if (endless_) reject_line(*endless_, "the script does not wait for it, so it may never end", kServerHelp);
}

}  // namespace gpuden::config
