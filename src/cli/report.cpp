#include <memory>
#include <set>

#include "cli/chart.hpp"
#include "cli/command.hpp"
#include "cli/json.hpp"
#include "cli/table.hpp"
#include "config/units.hpp"
#include "history/store.hpp"
#include "history/summary.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

using history::Totals;

struct ReportOptions {
  int days = 30;
  bool json = false;
};

struct Reading {
  std::vector<history::Entry> entries;
  std::size_t skipped = 0;
};

Reading read_history(const std::vector<std::string>& files, double since) {
  constexpr std::size_t kMostEntries = 2'000'000;
  Reading reading;
  // The same job may come from a file and from the journal.
  std::set<std::tuple<std::string, std::string, double>> seen;
  for (const auto& path : files) {
    sys::for_each_line(sys::open_input(path).get(), path, [&](std::string_view line) {
      if (sys::trim(line).empty() || line.starts_with("-- ")) return;  // journalctl's own
      auto entry = history::parse_line(line);
      reading.skipped += entry ? 0 : 1;
      if (!entry || entry->started + entry->ran < since ||
          !seen.emplace(entry->host, entry->id, entry->started).second)
        return;
      if (seen.size() > kMostEntries)
        throw sys::Error("there are more jobs than the limit of two million", "ask for fewer --days");
      reading.entries.push_back(std::move(*entry));
    });
  }
  return reading;
}

double hours(const Totals& totals) { return totals.gpu_seconds / 3600; }

std::string format_seconds(double seconds) {
  return config::format_duration(std::chrono::round<sys::Duration>(std::chrono::duration<double>(seconds)));
}

// Several days to a character where there are many, and each line to its own scale.
std::string timeline(const Totals& totals) {
  constexpr std::size_t kWidest = 30;
  const auto& by_day = totals.gpu_seconds_by_day;
  const std::size_t step = (by_day.size() + kWidest - 1) / kWidest;
  std::vector<double> sums(step == 0 ? 0 : (by_day.size() + step - 1) / step);
  for (std::size_t ago = 0; ago < by_day.size(); ++ago)
    sums[sums.size() - 1 - ago / step] += by_day[by_day.size() - 1 - ago];
  std::vector<std::optional<double>> values;
  values.reserve(sums.size());
  for (const double sum : sums)
    values.emplace_back(sum > 0 ? sum / *std::max_element(sums.begin(), sums.end()) : 0);
  return draw_timeline(values);
}

Row describe(const std::string& name, const Totals& totals, const std::string& chart) {
  const auto wait = [&](double seconds) { return totals.jobs == 0 ? "-" : format_seconds(seconds); };
  return {{name, format("{:.1f}", hours(totals)), std::to_string(totals.jobs), std::to_string(totals.failed),
           wait(totals.waited / static_cast<double>(std::max<std::size_t>(totals.jobs, 1))),
           wait(totals.longest_wait), chart}};
}

std::string render_section(const char* first, const char* last, std::vector<Row> rows) {
  if (rows.empty()) return "";
  return "\n" + render_table({{first, 14},
                              {"GPU-H", 9, true},
                              {"JOBS", 7, true},
                              {"FAILED", 7, true},
                              {"WAIT", 7, true},
                              {"MAX", 7, true},
                              {last}},
                             std::move(rows));
}

void print_tables(const history::Summary& summary, const std::vector<history::Day>& days) {
  if (summary.users.empty()) return print(format("No job has ended since {}.\n", days.front().date));
  std::vector<Row> users;
  std::vector<Row> gpus;
  std::vector<Row> by_day;
  for (const auto& [uid, totals] : summary.users)
    users.push_back(describe(sys::user_name(uid), totals, timeline(totals)));
  for (const auto& [gpu, totals] : summary.gpus) {
    const bool one_host = summary.gpus.begin()->first.first == summary.gpus.rbegin()->first.first;
    gpus.push_back(describe(one_host ? std::to_string(gpu.second)
                                     : format("{} {}", gpu.first.substr(0, gpu.first.find('.')), gpu.second),
                            totals, timeline(totals)));
  }
  double most = 1;
  for (const auto& totals : summary.days) most = std::max(most, totals.gpu_seconds);
  for (std::size_t day = 0; day < days.size(); ++day) {
    const Totals& totals = summary.days[day];
    if (totals.jobs > 0 || totals.gpu_seconds > 0)
      by_day.push_back(describe(days[day].date, totals, draw_bar(totals.gpu_seconds / most, 20)));
  }
  print(
      format("{} to {}. GPU-H is GPU-hours, and WAIT the mean wait.\n", days.front().date, days.back().date) +
      render_section("USER", "BY DAY", users) + render_section("GPU", "BY DAY", gpus) +
      render_section("DAY", "", by_day));
}

void print_as_json(const history::Summary& summary, const std::vector<history::Day>& days,
                   std::size_t skipped) {
  const auto with = [](Json row, const Totals& totals) {
    const auto jobs = static_cast<double>(totals.jobs);
    row.update({{"gpu_hours", hours(totals)},
                {"jobs", totals.jobs},
                {"failed", totals.failed},
                {"mean_wait_seconds", jobs > 0 ? Json(totals.waited / jobs) : Json()},
                {"longest_wait_seconds", jobs > 0 ? Json(totals.longest_wait) : Json()}});
    return row;
  };
  Json report{{"schema", 1},
              {"users", Json::array()},
              {"gpus", Json::array()},
              {"days", Json::array()},
              {"skipped_lines", skipped}};
  for (const auto& [uid, totals] : summary.users)
    report["users"].push_back(with({{"uid", uid}, {"user", sys::user_name(uid)}}, totals));
  for (const auto& [gpu, totals] : summary.gpus)
    report["gpus"].push_back(with({{"host", gpu.first}, {"index", gpu.second}}, totals));
  for (std::size_t day = 0; day < days.size(); ++day)
    report["days"].push_back(with({{"date", days[day].date}}, summary.days[day]));
  print_json(report);
}

int report(const ReportOptions& options, const std::vector<std::string>& files) {
  const auto days = history::last_days(options.days, time(nullptr));
  const Reading reading = read_history(files.empty() ? history::own_files(sys::current_environment()) : files,
                                       days.front().start);
  const history::Summary summary = history::summarise(reading.entries, days);
  if (options.json) print_as_json(summary, days, reading.skipped);
  if (!options.json) print_tables(summary, days);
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
