#include "render/report_page.hpp"

#include "config/units.hpp"
#include "render/html.hpp"
#include "sys/process.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using history::Summary;
using history::Totals;

constexpr std::string_view kStyle = R"(
body { max-width: 62rem; print-color-adjust: exact }
.tiles { display: grid; gap: .6rem; margin-top: 1rem; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)) }
.tiles b { display: block; font-size: 1.6rem }
.bars { display: flex; gap: 2px; height: 11rem; border: solid var(--line); border-width: 1px 0 }
.bars.low { height: 5rem }
.bars div { flex: 1; display: flex; flex-direction: column-reverse }
.axis { display: flex; justify-content: space-between }
i { background: var(--tone, var(--busy)) }
td i { display: inline-block; width: .7rem; height: .7rem; margin-right: .4rem; border-radius: 2px }
.figures { margin-top: .6rem; overflow-x: auto } .figures td + td, .figures th + th { text-align: right }
.figures td { overflow-wrap: normal } .figures td:first-child { min-width: 4.6rem; overflow-wrap: anywhere }
.heat { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 2px .6rem; align-items: center }
.cells { display: flex; gap: 2px; height: 1.2rem } .cells span { flex: 1; background: var(--line) }
.cells i { display: block; height: 100% }
.c0 { --tone: #3b7dd8 } .c1 { --tone: #e8913a } .c2 { --tone: #35a272 } .c3 { --tone: #d4566b }
.c4 { --tone: #8d6bd1 } .c5 { --tone: #4fbccf } .c6 { --tone: #b5a642 } .c7 { --tone: #8b939f }
@media (max-width: 30rem) { body { padding: .7rem } th, td { font-size: .75rem; padding: .3rem .2rem } }
)";
// The last is for all further users.
constexpr std::size_t kColours = 8;

struct Account {
  std::string name;
  const Totals* totals = nullptr;
  std::size_t colour = 0;
};

// The days that one bar stands for.
struct Run {
  std::string label;
  double seconds = 0;
  Totals totals;
};

double hours(double seconds) { return seconds / 3600; }

std::string describe_wait(double seconds, const Totals& totals) {
  if (totals.jobs == 0) return "-";
  return config::format_duration(
      std::chrono::round<std::chrono::seconds>(std::chrono::duration<double>(seconds)));
}

std::string describe_idle_hours(const Totals& totals) {
  return totals.watched_gpu_seconds > 0 ? format("{:.1f}", hours(totals.idle_gpu_seconds)) : "-";
}

double use_in(const Totals& totals, std::size_t run) {
  return run < totals.timeline.size() ? totals.timeline[run] : 0;
}

std::vector<Run> list_runs(const Summary& summary) {
  std::vector<Run> runs;
  for (std::size_t day = 0; day < summary.period.size(); ++day) {
    const auto& [date, start, end] = summary.period[day];
    if (summary.run_of(day) == runs.size()) runs.push_back({date});
    runs.back().seconds += end - start;
    runs.back().totals += summary.days[day];
  }
  return runs;
}

std::vector<Account> list_users(const Summary& summary) {
  std::vector<Account> users;
  for (const auto& [uid, totals] : summary.users) users.push_back({sys::user_name(uid), &totals});
  std::ranges::stable_sort(users, [](const Account& left, const Account& right) {
    return left.totals->gpu_seconds > right.totals->gpu_seconds;
  });
  for (std::size_t rank = 0; rank < users.size(); ++rank) users[rank].colour = std::min(rank, kColours - 1);
  return users;
}

Html draw_tiles(const Totals& all) {
  const auto tile = [](std::string_view figure, std::string_view name) {
    return fill(R"(<div class="card"><b>{}</b><small>{}</small></div>)", figure, name);
  };
  return fill(R"(<div class="tiles">{}{}{}{}</div>)",
              tile(format("{:.1f}", hours(all.gpu_seconds)), "GPU-hours leased"),
              tile(describe_idle_hours(all), "of them idle"),
              tile(std::to_string(all.jobs), format("jobs, of which {} failed", all.failed)),
              tile(describe_wait(all.mean_wait(), all), "mean wait"));
}

Html draw_axis(const Summary& summary) {
  return fill(R"(<div class="axis faint"><span>{}</span><span>{}</span></div>)", summary.period.front().date,
              summary.period.back().date);
}

Html draw_row(const Html& name, const Totals& totals) {
  return fill("<tr><td>{}</td><td>{:.1f}</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n", name,
              hours(totals.gpu_seconds), describe_idle_hours(totals), totals.jobs,
              describe_wait(totals.mean_wait(), totals), describe_wait(totals.longest_wait, totals));
}

Html draw_table(std::string_view subject, const Html& rows) {
  return fill(
      R"(<div class="card figures"><table><tr><th>{}</th><th>GPU-hours</th><th>Idle hours</th><th>Jobs</th>)"
      "<th>Mean wait</th><th>Longest</th></tr>\n{}</table></div>\n",
      subject, rows);
}

Html draw_users(const Summary& summary, const std::vector<Run>& runs) {
  const std::vector<Account> users = list_users(summary);
  double most = 1;
  for (const Run& run : runs) most = std::max(most, run.totals.gpu_seconds);
  Html bars;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    std::array<double, kColours> parts{};
    for (const Account& user : users) parts.at(user.colour) += use_in(*user.totals, run);
    Html stack;
    for (std::size_t colour = 0; colour < kColours; ++colour) {
      if (parts.at(colour) > 0)
        stack += fill(R"(<i class="c{}" style="height:{:.1f}%"></i>)", colour, 100 * parts.at(colour) / most);
    }
    bars += fill(R"(<div title="{}: {:.1f} GPU-hours">{}</div>)", runs[run].label,
                 hours(runs[run].totals.gpu_seconds), stack);
  }
  Html rows;
  for (const Account& user : users)
    rows += draw_row(fill(R"(<i class="c{}"></i>{})", user.colour, user.name), *user.totals);
  return fill(
      R"(<h2>Use by user</h2><div class="card"><small>{:.1f} GPU-hours</small><div class="bars">{}</div>{}</div>{})",
      hours(most), bars, draw_axis(summary), draw_table("User", rows));
}

Html draw_gpus(const Summary& summary, const std::vector<Run>& runs) {
  Html heat;
  Html rows;
  for (const auto& [gpu, totals] : summary.gpus) {
    const std::string name = format("{} {}", gpu.first.substr(0, gpu.first.find('.')), gpu.second);
    Html cells;
    for (std::size_t run = 0; run < runs.size(); ++run) {
      const double percent = 100 * std::min(use_in(totals, run) / runs[run].seconds, 1.0);
      cells += fill(R"(<span title="{0}: {1:.0f}%"><i style="opacity:{1:.0f}%"></i></span>)", runs[run].label,
                    percent);
    }
    heat += fill("<small>{}</small><div class=\"cells\">{}</div>\n", name, cells);
    rows += draw_row(fill("{}", name), totals);
  }
  return fill(R"(<h2>Use by GPU <small>the stronger the colour, the longer it was leased</small></h2>)"
              R"(<div class="card heat">{}<span></span>{}</div>{})",
              heat, draw_axis(summary), draw_table("GPU", rows));
}

Html draw_waits(const Summary& summary, const std::vector<Run>& runs, const Totals& all) {
  double most = 1;
  for (const Run& run : runs) most = std::max(most, run.totals.mean_wait());
  Html bars;
  for (const auto& [label, seconds, totals] : runs) {
    bars += fill(R"(<div title="{}: {}"><i style="height:{:.1f}%"></i></div>)", label,
                 describe_wait(totals.mean_wait(), totals), 100 * totals.mean_wait() / most);
  }
  return fill(
      R"(<h2>Mean wait</h2><div class="card"><small>{}</small><div class="bars low">{}</div>{}</div>)",
      describe_wait(most, all), bars, draw_axis(summary));
}

}  // namespace

std::string report_page(const state::Report& report) {
  const Summary& summary = report.summary;
  const std::vector<Run> runs = list_runs(summary);
  Totals all;
  for (const Run& run : runs) all += run.totals;
  Html body = draw_tiles(all);
  if (summary.users.empty()) {
    body += fill("<h2>No job has run in this time.</h2>");
  } else {
    for (const Html& part :
         {draw_users(summary, runs), draw_waits(summary, runs, all), draw_gpus(summary, runs)})
      body += part;
  }
  body += fill(
      R"(<p class="faint">A bar stands for {}. Idle hours are leased ones without load, as far as the load is known.</p>)",
      sys::counted(summary.days_in_a_run(), "day"));
  if (report.skipped_lines > 0)
    body += fill(R"(<p class="faint">{} of the history could not be read.</p>)",
                 sys::counted(report.skipped_lines, "line"));
  return render_page({.title = "GPU use",
                      .subtitle = format("{} to {}", summary.period.front().date, summary.period.back().date),
                      .style = kStyle,
                      .body = body});
}

}  // namespace gpuden::render
