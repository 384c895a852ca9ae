#include "render/report.hpp"

#include "config/units.hpp"
#include "render/chart.hpp"
#include "render/json.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using history::Totals;

double hours(const Totals& totals) { return totals.gpu_seconds / 3600; }

std::string format_seconds(double seconds) {
  return config::format_duration(std::chrono::round<sys::Duration>(std::chrono::duration<double>(seconds)));
}

// Each line is to its own scale.
std::string timeline(const Totals& totals) {
  const auto& sums = totals.timeline;
  std::vector<std::optional<double>> values;
  values.reserve(sums.size());
  for (const double sum : sums) values.emplace_back(sum > 0 ? sum / *std::ranges::max_element(sums) : 0);
  return draw_timeline(values);
}

Row describe(const std::string& name, const Totals& totals, const std::string& chart) {
  const auto idle = totals.idle_share();
  const auto wait = [&](double seconds) { return totals.jobs == 0 ? "-" : format_seconds(seconds); };
  return {{name, format("{:.1f}", hours(totals)),
           std::to_string(totals.jobs) + (totals.running > 0 ? format("+{}", totals.running) : ""),
           std::to_string(totals.failed), wait(totals.mean_wait()), wait(totals.longest_wait),
           idle ? format("{:.0f}%", *idle * 100) : "-", chart}};
}

std::string render_section(const char* first, const char* last, std::vector<Row> rows) {
  if (rows.empty()) return "";
  constexpr std::size_t kWidest = 110;  // so that no timeline loses its last days
  return "\n" + render_table({{first, 14},
                              {"GPU-H", 9, true},
                              {"JOBS", 11, true},
                              {"FAILED", 7, true},
                              {"WAIT", 7, true},
                              {"MAX", 7, true},
                              {"IDLE", 4, true},
                              {last}},
                             std::move(rows), kWidest);
}

// In GPU-seconds.
using Capacity = std::optional<double>;

Capacity find_capacity(const history::Summary& summary, double seconds) {
  const auto gpus = summary.count_gpus();
  return gpus ? Capacity(*gpus * seconds) : std::nullopt;
}

std::optional<double> part_of(Capacity capacity, const Totals& totals) {
  if (!capacity) return std::nullopt;
  return totals.gpu_seconds / *capacity;
}

std::optional<double> idle_hours(const Totals& totals) {
  if (!totals.idle_share()) return std::nullopt;
  return totals.idle_gpu_seconds / 3600;
}

std::string render_waste(const history::Summary& summary) {
  const Capacity capacity = find_capacity(summary, summary.count_seconds());
  std::vector<Row> rows;
  const auto add = [&](const std::string& name, const Totals& totals) {
    const auto part = part_of(capacity, totals);
    const auto wasted = idle_hours(totals);
    rows.push_back(
        {{name, part ? format("{:.0f}%", *part * 100) : "-", wasted ? format("{:.1f}", *wasted) : "-"}});
  };
  Totals all;
  for (const auto& [uid, totals] : summary.users) {
    add(sys::user_name(uid), totals);
    all += totals;
  }
  if (summary.users.size() > 1) add("all", all);
  return "\n" + render_table({{"USER", 14}, {"OF CAPACITY", 11, true}, {"IDLE GPU-H", 10, true}},
                             std::move(rows), 80);
}

Json with_totals(Json row, const Totals& totals, Capacity capacity) {
  const auto jobs = static_cast<double>(totals.jobs);
  row.update({{"gpu_hours", hours(totals)},
              {"jobs", totals.jobs},
              {"failed", totals.failed},
              {"mean_wait_seconds", jobs > 0 ? Json(totals.waited / jobs) : Json()},
              {"longest_wait_seconds", jobs > 0 ? Json(totals.longest_wait) : Json()},
              {"running", totals.running},
              {"idle_share", or_null(totals.idle_share())},
              {"idle_gpu_hours", or_null(idle_hours(totals))},
              {"capacity_share", or_null(part_of(capacity, totals))}});
  return row;
}

// Row by row, since there can be very many.
void for_each_row(const history::Summary& summary,
                  const std::function<void(const char* section, Json row)>& visit) {
  const Capacity capacity = find_capacity(summary, summary.count_seconds());
  for (const auto& [uid, totals] : summary.users)
    visit("users", with_totals({{"uid", uid}, {"user", sys::user_name(uid)}}, totals, capacity));
  for (const auto& [gpu, totals] : summary.gpus)
    visit("gpus", with_totals({{"host", gpu.first}, {"index", gpu.second}}, totals, summary.count_seconds()));
  for (std::size_t day = 0; day < summary.days.size(); ++day)
    visit("days", with_totals({{"date", summary.period[day].date}}, summary.days[day],
                              find_capacity(summary, summary.period[day].seconds_until(summary.now))));
}

// A spreadsheet would run a text that starts like a formula, even in quotes.
std::string to_cell(const Json& value) {
  if (value.is_null()) return "";
  if (!value.is_string()) return value.dump();
  const std::string text = value;
  const bool looks_like_formula = sys::trim(text).find_first_of("=+-@") == 0;
  return format(R"("{}{}")", looks_like_formula ? "'" : "", sys::replace_all(text, "\"", "\"\""));
}

}  // namespace

std::string report_text(const state::Report& report) {
  const history::Summary& summary = report.summary;
  const std::vector<history::Day>& days = summary.period;
  const bool is_past = days.back().end <= summary.now;
  if (summary.users.empty() && is_past)
    return format("No job ran from {} to {}.\n", days.front().date, days.back().date);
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
    if (totals.jobs > 0 || totals.running > 0 || totals.gpu_seconds > 0)
      by_day.push_back(describe(days[day].date, totals, draw_bar(totals.gpu_seconds / most, 20)));
  }
  return format(
             "{} to {}. GPU-H is GPU-hours, and WAIT the mean wait.\nJOBS has those that still run after a "
             "+. IDLE is the leased time without load.\n",
             days.front().date, days.back().date) +
         render_section("USER", "BY DAY", users) + render_waste(summary) +
         render_section("GPU", "BY DAY", gpus) + render_section("DAY", "", by_day);
}

std::string report_json(const state::Report& report) {
  Json document{{"schema", kSchema},
                {"users", Json::array()},
                {"gpus", Json::array()},
                {"days", Json::array()},
                {"skipped_lines", report.skipped_lines}};
  for_each_row(report.summary,
               [&](const char* section, Json row) { document[section].push_back(std::move(row)); });
  return to_text(document);
}

std::string report_csv(const state::Report& report) {
  constexpr std::string_view kColumns =
      "uid,user,host,index,date,gpu_hours,jobs,failed,running,mean_wait_seconds,longest_wait_seconds,idle_"
      "share,idle_gpu_hours,capacity_share";
  std::string text = format("section,{}\n", kColumns);
  for_each_row(report.summary, [&](const char* section, const Json& row) {
    text += section;
    for (const auto column : sys::split(kColumns, ','))
      text += "," + to_cell(row.value(std::string(column), Json()));
    text += "\n";
  });
  return text;
}

}  // namespace gpuden::render
