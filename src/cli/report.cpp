#include "render/report.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "history/reading.hpp"
#include "history/store.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct ReportOptions {
  int days = 30;
  bool json = false;
};

int report(const ReportOptions& options, std::vector<std::string> files) {
  if (files.empty()) files = history::own_files(sys::current_environment());
  const auto days = history::last_days(options.days, time(nullptr));
  const history::Reading reading = history::read_history(files, days.front().start);
  const history::Summary summary = history::summarise(reading.entries, days);
  print(options.json ? render::report_json(summary, days, reading.skipped)
                     : render::report_text(summary, days));
  if (reading.skipped > 0)
    say(format("skipped {}: torn, not history in UTF-8, or from a later gpuden",
               sys::counted(reading.skipped, "line")));
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  const auto set_days = [options](const std::string& text) {
    options->days = config::parse_count(text, 1);
    if (options->days > 3660) throw sys::Error(format("{} is more than the limit of 3660", text));
  };
  return {.name = "report",
          .summary = "Sum up GPU-hours, waits and failures by user, GPU and day",
          .operands = "[FILE...|-]",
          .details =
              "Without a FILE it reads your own history. For everyone's:\n  journalctl -t gpuden -o cat | "
              "gpuden report -",
          .options = {{0, "days", "N", "The last N days, today included (default: 30)", set_days},
                      flag(0, "json", "Print JSON", options->json)},
          .run = [options](const auto& files) { return report(*options, files); }};
}

}  // namespace gpuden::cli
