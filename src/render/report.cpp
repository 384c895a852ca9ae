#include "render/report.hpp"

#include "config/units.hpp"
#include "render/chart.hpp"
#include "render/json.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"

namespace gpuden::render {
namespace {

using history::Totals;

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

}  // namespace

std::string report_text(const history::Summary& summary, const std::vector<history::Day>& days) {
  if (summary.users.empty()) return format("No job has ended since {}.\n", days.front().date);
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
  return format("{} to {}. GPU-H is GPU-hours, and WAIT the mean wait.\n", days.front().date,
                days.back().date) +
         render_section("USER", "BY DAY", users) + render_section("GPU", "BY DAY", gpus) +
         render_section("DAY", "", by_day);
}

std::string report_json(const history::Summary& summary, const std::vector<history::Day>& days,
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
  Json report{{"schema", kSchema},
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
  return to_text(report);
}

}  // namespace gpuden::render
