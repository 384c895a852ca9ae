#include "render/sweep.hpp"

#include "render/chart.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

// By the pace so far, which includes the time that other users' jobs took.
std::optional<sys::Duration> estimate_rest(const jobs::Tally& tally) {
  const auto done = static_cast<std::int64_t>(tally.succeeded + tally.failed);
  if (done == 0 || !tally.first_start) return std::nullopt;
  const sys::Duration pace = (sys::Clock::now() - *tally.first_start) / done;
  return std::chrono::ceil<std::chrono::seconds>(pace * (static_cast<std::int64_t>(tally.total) - done));
}

std::string list_failures(const std::vector<jobs::CommandResult>& failures) {
  constexpr std::size_t kMostListed = 10;
  std::string text;
  for (const auto& failure : std::span(failures).first(std::min(failures.size(), kMostListed)))
    text += format("  line {}, {}: {}\n", failure.line, failure.text, sys::printable(failure.log));
  if (failures.size() > kMostListed) text += format("  and {} more\n", failures.size() - kMostListed);
  for (const auto& failure : failures) {
    if (failure.ends_sweep)
      text += format("  no more commands were started after line {}, since the file has `set -e`\n",
                     failure.line);
  }
  return text;
}

}  // namespace

std::string sweep_progress(const jobs::Tally& tally, std::size_t width) {
  const std::size_t done = tally.succeeded + tally.failed;
  std::string line = draw_bar(static_cast<double>(done) / static_cast<double>(tally.total),
                              std::min<std::size_t>(width / 4, 50));
  line += format(" {}/{}, ", done, tally.total);
  line += tally.running > 0 ? format("{} running", tally.running) : "waiting its turn";
  if (tally.failed > 0) line += format(", {} failed", tally.failed);
  if (const auto rest = estimate_rest(tally))
    line += format(", about {} left", config::format_duration(*rest));
  return fit(line, width);
}

std::string sweep_summary(const jobs::SweepResult& result, std::size_t skipped,
                          const std::string& log_folder) {
  const jobs::Tally& tally = result.tally;
  const std::size_t unfinished = tally.total - tally.succeeded - tally.failed;
  std::string text = format("{} succeeded, {} failed", tally.succeeded, tally.failed);
  if (skipped > 0) text += format(", {} skipped", skipped);
  if (unfinished > 0) text += format(", {} not finished", unfinished);
  text += format(". The logs are in {}.\n", sys::printable(log_folder)) + list_failures(result.failures);
  if (tally.succeeded < tally.total) text += "With --resume, it runs only those that have not succeeded.\n";
  return text;
}

}  // namespace gpuden::render
