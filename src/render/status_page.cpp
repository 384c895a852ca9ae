#include "render/status_page.hpp"

#include "config/calendar.hpp"
#include "render/html.hpp"
#include "render/overview.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

constexpr std::string_view kStyle = R"(
.gpus { display: grid; gap: .6rem; grid-template-columns: repeat(auto-fill, minmax(min(16rem, 100%), 1fr)) }
.gpu { --tone: var(--faint); display: flex; flex-direction: column; border-top: .3rem solid var(--tone) }
.free { --tone: var(--good) } .leased, .shared { --tone: var(--busy) } .unmanaged { --tone: var(--warn) }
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

Html draw_gpu(const GpuBrief& gpu) {
  Html users;
  for (const JobBrief& job : gpu.users)
    users += fill(R"(<p class="who"><b>{}</b> <small>{}</small><br>{}</p>)", job.user, job.time, job.work);
  if (!gpu.remark.empty()) users += fill(R"(<p class="problem">{}</p>)", gpu.remark);
  Html meters;
  if (const auto load = gpu.load_percent)
    meters += draw_meter("load", static_cast<double>(*load) / 100, format("{}%", *load));
  if (gpu.memory > 0 && gpu.used_memory) {
    meters +=
        draw_meter("memory", static_cast<double>(*gpu.used_memory) / static_cast<double>(*gpu.memory),
                   format("{}/{}", config::format_size(*gpu.used_memory), config::format_size(*gpu.memory)));
  }
  return fill(
      R"(<div class="card gpu {0}"><header><div><b>{1}</b> <small>{2}</small></div><span>{0}</span></header>)"
      "{3}<footer>{4}</footer></div>\n",
      gpu.state, gpu.index, gpu.model, users, meters);
}

Html draw_queue(const std::vector<JobBrief>& queue) {
  constexpr std::size_t kMostShown = 10;
  if (queue.empty()) return {};
  Html rows;
  for (std::size_t place = 0; place < std::min(queue.size(), kMostShown); ++place) {
    const JobBrief& job = queue[place];
    rows += fill("<tr><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n", job.user, job.wanted_gpus,
                 job.work, job.time);
  }
  if (queue.size() > kMostShown)
    rows += fill(R"(<tr><td colspan="4">and {} more</td></tr>)", queue.size() - kMostShown);
  return fill(
      R"(<div class="card queue"><table><tr><th>Waiting</th><th>GPUs</th><th>What</th><th>For</th></tr>)"
      "{}</table></div>\n",
      rows);
}

Html draw_host(const Overview& host) {
  if (host.error) return fill(R"(<h2>{}</h2><p class="card problem">{}</p>)", host.host, *host.error);
  Html gpus;
  for (const GpuBrief& gpu : host.gpus) gpus += draw_gpu(gpu);
  return fill(R"(<h2>{} <small>{} of {} free, {} waiting</small></h2><div class="gpus">{}</div>{})",
              host.host, host.free_gpus().size(), host.gpus.size(), host.queue.size(), gpus,
              draw_queue(host.queue));
}

}  // namespace

std::string status_page(const std::vector<state::HostReport>& reports, time_t now) {
  const std::vector<Overview> hosts = make_overviews(reports);
  Html body = fill(R"(<p class="verdict">{}</p>)", say_where_free(hosts));
  for (const Overview& host : hosts) body += draw_host(host);
  return render_page({.title = "GPUs",
                      .subtitle = "As of " + config::format_time(now),
                      .style = kStyle,
                      .body = body,
                      .refresh_seconds = 30});
}

}  // namespace gpuden::render
