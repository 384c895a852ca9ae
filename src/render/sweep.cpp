#include "render/sweep.hpp"

#include "render/chart.hpp"
#include "render/table.hpp"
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
  if (result.ended_by_line)
    text += format("  no more commands were started after line {}, since the file has `set -e`\n",
                   *result.ended_by_line);
  if (result.problem)
    text += format("  no more commands were started, since gpuden {}\n", sys::printable(*result.problem));
  return text;
}

}  // namespace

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
