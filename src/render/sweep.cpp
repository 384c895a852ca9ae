#include "render/sweep.hpp"

#include "render/chart.hpp"
#include "render/json.hpp"
#include "render/table.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

// By the pace so far, which includes the time that other users' jobs took.
std::optional<sys::Duration> estimate_rest(const batch::Tally& tally) {
  const auto done = static_cast<std::int64_t>(tally.succeeded + tally.failed);
  if (done == 0 || !tally.first_start) return std::nullopt;
  const sys::Duration pace = (sys::Clock::now() - *tally.first_start) / done;
  return std::chrono::ceil<std::chrono::seconds>(pace * (static_cast<std::int64_t>(tally.total) - done));
}

std::string list_failures(const batch::RunnerResult& result) {
  std::string text;
  for (const auto& failure : result.first_failures) {
    text += format("  line {}, {}: {}\n", failure.status.line, failure.text, sys::printable(failure.log));
    const std::string& cause = failure.status.cause;
    // The code has just been told.
    const bool starts_with_code = cause.starts_with("exit ") || cause.starts_with("signal ");
    const auto colon = cause.find(": ");
    if (starts_with_code && colon == std::string::npos) continue;
    text += format("    {}\n", sys::printable(starts_with_code ? cause.substr(colon + 2) : cause));
  }
  if (result.tally.failed > result.first_failures.size())
    text += format("  and {} more\n", result.tally.failed - result.first_failures.size());
  if (result.ended_by_line && result.tally.succeeded + result.tally.failed < result.tally.total)
    text += format("  line {} has ended the script, by `exit` or under `set -e`\n", *result.ended_by_line);
  if (result.problem)
    text += format("  no more commands were started, since gpuden {}\n", sys::printable(*result.problem));
  return text;
}

std::string name_gpu_count(const config::ListedCommand& command, const plan::Request& request) {
  const int count = batch::request_for(command, request).gpu_count.value_or(0);
  return count == 0 ? "no GPU" : sys::counted(count, "GPU");
}

// When each command starts, for commands that it is shown in their order.
class Order {
 public:
  std::string next(const config::ListedCommand& command) {
    std::string when = "at once";
    if (after_) when = *after_;
    if (command.awaits_earlier && has_any_) when = "after all above";
    after_ = command.holds_up_later ? format("after line {}", command.line)
                                    : format("beside line {}", command.line);
    has_any_ = true;
    return when;
  }

 private:
  std::optional<std::string> after_;
  bool has_any_ = false;
};

}  // namespace

std::string sweep_outline(const config::SweepFile& file, const plan::Request& request) {
  std::map<std::string, std::size_t> counts;
  file.commands.for_each(
      [&](const config::ListedCommand& command) { ++counts[name_gpu_count(command, request)]; });
  Strings parts;
  for (const auto& [gpus, count] : counts) parts.push_back(format("{} with {}", count, gpus));
  const std::string order =
      file.script_because
          ? format("in order, as a script, since {}; only lines with & overlap", *file.script_because)
          : "side by side, as a plain list";
  return format("{} {} ({})", sys::counted(file.commands.size(), "command"), order, sys::join(parts, ", "));
}

std::string sweep_plan_text(const config::SweepFile& file, const plan::Request& request, std::size_t most) {
  constexpr std::size_t kWidth = 120;
  std::vector<Row> rows;
  Order order;
  file.commands.for_each([&](const config::ListedCommand& command) {
    if (rows.size() == most) return;
    const std::string text = sys::replace_all(command.text, format("{} ", config::kInPlaceOfMask), "");
    Strings words;
    for (const auto word : sys::words(text)) {
      if (word != "\\") words.emplace_back(word);
    }
    rows.push_back({{std::to_string(command.line), name_gpu_count(command, request), order.next(command),
                     sys::join(words, " ")}});
  });
  const std::size_t more = file.commands.size() - rows.size();
  return render_table({{"LINE", 6, true}, {"GETS"}, {"STARTS"}, {"COMMAND"}}, std::move(rows), kWidth) +
         (more > 0 ? format("and {} more, which --dry-run lists\n", more) : "");
}

std::string sweep_plan_json(const config::SweepFile& file, const plan::Request& request) {
  Json commands = Json::array();
  Order order;
  file.commands.for_each([&](const config::ListedCommand& command) {
    commands.push_back({{"line", command.line},
                        {"gpus", batch::request_for(command, request).gpu_count.value_or(0)},
                        {"starts", order.next(command)},
                        {"command", command.text}});
  });
  return to_text({{"schema", kSchema},
                  {"script", file.script_because.has_value()},
                  {"commands", std::move(commands)},
                  {"error", nullptr}});
}

std::string sweep_summary_json(const batch::RunnerResult& result, std::size_t skipped,
                               const std::string& log_folder) {
  Json failures = Json::array();
  for (const batch::CommandResult& failure : result.first_failures) {
    const store::Status& status = failure.status;
    failures.push_back({{"line", status.line},
                        {"state", store::name_of(status.state)},
                        {"exit_code", or_null(status.exit_code)},
                        {"cause", status.cause},
                        {"log", sys::absolute_path(failure.log)}});
  }
  return to_text({{"schema", kSchema},
                  {"counts", result.tally.counts()},
                  {"skipped", skipped},
                  {"logs", sys::absolute_path(log_folder)},
                  {"failures", std::move(failures)},
                  {"error", or_null(result.problem)}});
}

std::string sweep_progress(const batch::Tally& tally, std::size_t width) {
  const std::size_t done = tally.succeeded + tally.failed;
  std::string line =
      draw_bar(static_cast<double>(done) / static_cast<double>(std::max<std::size_t>(tally.total, 1)),
               std::min<std::size_t>(width / 4, 50));
  line += format(" {}/{}, ", done, tally.total);
  line += tally.running > 0 ? format("{} running", tally.running) : "waiting its turn";
  if (tally.failed > 0) line += format(", {} failed", tally.failed);
  if (const auto rest = estimate_rest(tally))
    line += format(", about {} left", config::format_duration(*rest));
  return fit(line, width);
}

std::string sweep_summary(const batch::RunnerResult& result, std::size_t skipped,
                          const std::string& log_folder) {
  const batch::Tally& tally = result.tally;
  const std::size_t unfinished = tally.total - tally.succeeded - tally.failed;
  std::string text = format("{} succeeded, {} failed", tally.succeeded, tally.failed);
  if (skipped > 0) text += format(", {} skipped", skipped);
  if (unfinished > 0) text += format(", {} not finished", unfinished);
  return format("{}. The logs are in {}.\n{}", text, sys::printable(log_folder), list_failures(result));
}

std::string sweep_result(const batch::Tally& tally, const batch::CommandResult& result) {
  return format("{}/{}: line {}: {}", tally.succeeded + tally.failed, tally.total, result.status.line,
                result.text);
}

}  // namespace gpuden::render
