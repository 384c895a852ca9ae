#include "render/report.hpp"

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "config/calendar.hpp"
#include "render/report_page.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct ReportOptions {
  int days = 30;
  std::optional<int> since;  // days ago
  int until = 0;
  bool json = false;
  bool csv = false;
  bool html = false;
};

int report(const ReportOptions& options, const Strings& files) {
  if ((options.json && options.csv) || (options.html && (options.json || options.csv)))
    throw sys::usage_error("--json, --csv and --html do not combine");
  const int since = options.since.value_or(options.until + options.days - 1);
  if (since < options.until) throw sys::usage_error("--until is before --since");
  const state::Report report = state::make_report(files, since, options.until);
  if (options.csv) {
    print(render::report_csv(report));
  } else if (options.html) {
    print(render::report_page(report));
  } else {
    print(options.json ? render::report_json(report) : render::report_text(report));
  }
  if (report.skipped_lines > 0)
    say(format("skipped {}: torn, not history in UTF-8, or from a later gpuden",
               sys::counted(report.skipped_lines, "line")));
  if (report.covers_everyone)
    say("this covers the homes that root can list and read; for the rest: journalctl -t gpuden -o cat | "
        "gpuden report -");
  return 0;
}

}  // namespace

Command report_command() {
  const auto options = std::make_shared<ReportOptions>();
  const auto set_days = [options](const std::string& text) {
    options->since.reset();
    options->days = config::parse_count(text, 1);
    if (options->days > 3660) throw sys::Error(format("{} is more than the limit of 3660", text));
  };
  return {.name = "report",
          .summary = "Sum up GPU-hours, waits and failures by user, GPU and day",
          .operands = "[FILE...|-]",
          .details =
              "Without a FILE it reads your own history and running jobs, and for root\neveryone's. The "
              "system log has them too:\n  journalctl -t gpuden -o cat | gpuden report -",
          .options = {{0, "days", "N", "The last N days, today included (default: 30)", set_days},
                      {0, "since", "DATE", "From that day on, such as 2026-12-01 or mon",
                       [options](const std::string& text) {
                         options->since = config::parse_days_ago(text, time(nullptr));
                       }},
                      {0, "until", "DATE", "Up to and with that day (default: today)",
                       [options](const std::string& text) {
                         options->until = config::parse_days_ago(text, time(nullptr));
                       }},
                      flag(0, "json", "Print JSON", options->json),
                      flag(0, "csv", "Print CSV", options->csv),
                      flag(0, "html", "Print a web page with charts", options->html)},
          .run = [options](const auto& files) { return report(*options, files); }};
}

}  // namespace gpuden::cli
