#include "render/status_page.hpp"

#include "config/calendar.hpp"
#include "render/html.hpp"
#include "render/lab.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

constexpr std::string_view kStyle = R"(
.gpus { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fill, minmax(min(16rem, 100%), 1fr)) }
.gpu { --tone: var(--faint); display: flex; flex-direction: column; border-top: .3rem solid var(--tone) }
.free { --tone: var(--good) } .kept, .leased, .shared { --tone: var(--busy) } .unmanaged { --tone: var(--warn) }
.gpu header { display: flex; gap: .5rem; justify-content: space-between }
.gpu header span { color: var(--tone); font-weight: 600; white-space: nowrap }
.gpu footer { margin-top: auto; padding-top: .4rem }
.who { margin-top: .4rem } .who b { font-size: 1.15rem }
.meter { display: grid; grid-template-columns: 4rem 1fr 5.5rem; gap: .4rem; align-items: center }
.meter small:last-child { text-align: right }
.meter div { height: .45rem; background: var(--line); border-radius: .25rem; overflow: hidden }
.meter i { display: block; height: 100%; background: var(--tone) }
.problem { color: var(--warn) } .verdict { margin-top: .6rem; font-size: 1.25rem } .queue { margin-top: .6rem }
)";

Html draw_meter(std::string_view name, double part, std::string_view figure) {
  return fill(
      R"(<div class="meter"><small>{}</small><div><i style="width:{:.0f}%"></i></div><small>{}</small></div>)",
      name, 100 * std::min(part, 1.0), figure);
}

std::string describe_work(const JobStatus& job) {
  const std::string work = job.reservation ? "reserved" : job.program;
  return job.note.empty() ? work : format("{}: {}", work, job.note);
}

std::string describe_times(const JobStatus& job) {
  Strings times;
  if (job.age_seconds) times.push_back(config::format_duration(*job.age_seconds));
  if (job.seconds_left) times.push_back(config::format_duration(*job.seconds_left) + " left");
  if (job.starts_within_seconds)
    times.push_back("starts within " + config::format_duration(*job.starts_within_seconds));
  return sys::join(times, ", ");
}

Html draw_user(std::string_view user, std::string_view times, std::string_view work) {
  return fill(R"(<p class="who"><b>{}</b> <small>{}</small><br>{}</p>)", user, times, work);
}

Html draw_gpu(const HostStatus& host, const GpuStatus& gpu) {
  Html users;
  for (const std::string& user : list_outside_users(gpu)) users += draw_user(user, "", "outside gpuden");
  for (const state::JobPosition holder : gpu.holders) {
    const JobStatus& job = host.jobs[holder];
    users += draw_user(owner_name(job), describe_times(job), describe_work(job));
  }
  const std::string remark = gpu.reason.value_or(gpu.drain.value_or(gpu.idle == true ? "idle" : ""));
  if (!remark.empty()) users += fill(R"(<p class="problem">{}</p>)", remark);
  if (const auto* booking = find_next_booking(host, gpu))
    users += fill("<p><small>{}</small></p>", describe_booking(*booking));

  Html meters;
  if (const auto load = gpu.load_percent) meters += draw_meter("load", *load / 100.0, format("{}%", *load));
  const config::Bytes total = gpu.memory_total_bytes.value_or(0);
  if (const auto used = gpu.memory_used_bytes; used && total > 0) {
    meters += draw_meter("memory", static_cast<double>(*used) / static_cast<double>(total),
                         format("{}/{}", config::format_size(*used), config::format_size(total)));
  }
  return fill(
      R"(<div class="card gpu {0}"><header><div><b>{1}</b> <small>{2}</small></div><span>{0}</span></header>)"
      "{3}<footer>{4}</footer></div>\n",
      name_of(gpu.state), index_of(gpu), model_of(gpu), users, meters);
}

// The first row is the heading. Nothing if there is no other.
Html draw_table(const std::vector<Strings>& rows) {
  constexpr std::size_t kMostShown = 10;
  const std::size_t entries = rows.size() - 1;
  if (entries == 0) return {};
  Html table;
  for (std::size_t position = 0; position <= std::min(entries, kMostShown); ++position) {
    Html cells;
    for (const std::string& cell : rows[position])
      cells += render::fill("<{0}>{1}</{0}>", position == 0 ? "th" : "td", cell);
    table += fill("<tr>{}</tr>\n", cells);
  }
  if (entries > kMostShown)
    table += fill(R"(<tr><td colspan="4">and {} more</td></tr>)", entries - kMostShown);
  return fill(R"(<div class="card queue"><table>{}</table></div>)", table);
}

Html draw_lists(const HostStatus& host) {
  std::vector<Strings> queue{{"Waiting", "GPUs", "What", "For"}};
  for (const JobStatus& job : host.jobs) {
    if (job.is_running() || job.inside) continue;
    queue.push_back(
        {owner_name(job), std::to_string(job.wanted().gpus), describe_work(job), describe_times(job)});
  }
  std::vector<Strings> sweeps{{"Sweep of", "Name", "Commands"}};
  for (const state::SweepStatus& sweep : host.sweeps)
    sweeps.push_back({owner_name(sweep), sweep.name.empty() ? sweep.id : sweep.name,
                      describe_counts(sweep.counts, false)});
  std::vector<Strings> bookings{{"Booked by", "What", "From", "For"}};
  for (const state::BookingStatus& booking : host.bookings) {
    const std::string what = name_gpus(booking.gpus) + (booking.note.empty() ? "" : ": " + booking.note);
    bookings.push_back(
        {owner_name(booking), what, describe_start(booking), config::format_duration(booking.seconds)});
  }
  return fill("{}{}{}", draw_table(queue), draw_table(sweeps), draw_table(bookings));
}

Html draw_host(const state::HostReport& report) {
  if (report.error) return fill(R"(<h2>{}</h2><p class="card problem">{}</p>)", report.host, *report.error);
  const HostStatus& host = report.status;
  Html gpus;
  for (const GpuStatus& gpu : host.gpus) gpus += draw_gpu(host, gpu);
  return fill(R"(<h2>{} <small>{} of {} free, {} waiting</small></h2><div class="gpus">{}</div>{})",
              report.host, list_free_gpus(host).size(), host.gpus.size(), count_waiting(host), gpus,
              draw_lists(host));
}

}  // namespace

std::string status_page(const std::vector<state::HostReport>& reports, time_t now) {
  Html body = fill(R"(<p class="verdict">{}</p>)", say_where_free(reports));
  for (const state::HostReport& report : reports) body += draw_host(report);
  return render_page({.title = "GPUs",
                      .subtitle = "As of " + config::format_time(now),
                      .style = kStyle,
                      .body = body,
                      .refresh_seconds = 30});
}

}  // namespace gpuden::render
