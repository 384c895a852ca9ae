#include "render/lab.hpp"

#include "render/json.hpp"
#include "render/status.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using state::GpuState;
using state::HostReport;

std::string list_users(const HostStatus& host) {
  std::map<std::string, int> gpus_by_user;
  for (const GpuStatus& gpu : host.gpus) {
    std::set<std::string> users = list_outside_users(gpu);
    for (const state::JobPosition holder : gpu.holders) users.insert(owner_name(host.jobs[holder]));
    for (const std::string& user : users) ++gpus_by_user[user];
  }
  Strings parts;
  for (const auto& [user, count] : gpus_by_user) parts.push_back(format("{} {}", user, count));
  return sys::join(parts, ", ");
}

// The free ones' come first, since the column may be cut.
std::string list_models(const HostStatus& host) {
  Strings models;
  for (const bool wants_free : {true, false}) {
    for (const GpuStatus& gpu : host.gpus) {
      const bool is_free = gpu.state == GpuState::free;
      if (is_free == wants_free && !sys::contains(models, model_of(gpu))) models.push_back(model_of(gpu));
    }
  }
  return sys::join(models, ", ");
}

Row describe(const HostReport& report) {
  const HostStatus& host = report.status;
  const Strings free = list_free_gpus(host);
  return {{report.host, format("{} of {}", free.size(), host.gpus.size()),
           free.empty() ? "-" : sys::join(free, ","), std::to_string(count_waiting(host)), list_models(host),
           list_users(host)},
          free.empty() ? Colour::none : Colour::green};
}

}  // namespace

Strings list_free_gpus(const HostStatus& host) {
  Strings indices;
  for (const GpuStatus& gpu : host.gpus) {
    if (gpu.state == GpuState::free) indices.push_back(index_of(gpu));
  }
  return indices;
}

std::size_t count_waiting(const HostStatus& host) {
  return std::ranges::count_if(host.jobs,
                               [](const JobStatus& job) { return !job.is_running() && !job.inside; });
}

std::set<std::string> list_outside_users(const GpuStatus& gpu) {
  std::set<std::string> users;
  if (gpu.state != GpuState::unmanaged) return users;
  for (const state::ProcessStatus& process : gpu.known_processes()) users.insert(owner_name(process));
  return users;
}

std::string say_where_free(const std::vector<HostReport>& reports) {
  Strings places;
  for (const auto& [name, error, host] : reports) {
    const std::size_t count = list_free_gpus(host).size();
    const char* caveat = count_waiting(host) > 0 ? " (but jobs wait there)" : "";
    if (count > 0) places.push_back(format("{} on {}{}", sys::counted(count, "GPU"), name, caveat));
  }
  if (!places.empty()) return format("Free: {}.", sys::join(places, ", "));
  const bool has_gaps =
      std::ranges::any_of(reports, [](const HostReport& report) { return report.error.has_value(); });
  return has_gaps ? "No host that has answered has a free GPU." : "No GPU is free.";
}

std::string lab_text(const std::vector<HostReport>& reports, std::size_t width) {
  std::vector<Row> rows;
  std::vector<Row> failures;
  std::string plans;
  for (const HostReport& report : reports) {
    if (report.error) failures.push_back({{report.host, *report.error}, Colour::yellow});
    if (!report.error) rows.push_back(describe(report));
    const auto tables = sweep_and_booking_tables(report.status, width);
    if (!tables.empty()) plans += format("On {}:\n{}\n", report.host, sys::join(tables, "\n"));
  }

  const std::vector<Column> columns{{"HOST", 20},         {"FREE", 10},  {"GPUS", 15},
                                    {"WAITING", 7, true}, {"MODEL", 20}, {"IN USE BY"}};
  std::string text;
  if (!rows.empty()) text += render_table(columns, std::move(rows), width) + "\n";
  if (!failures.empty()) text += render_table({{"HOST", 20}, {"PROBLEM"}}, std::move(failures), width) + "\n";
  text += plans;
  for (const std::string& line : wrap(say_where_free(reports), width)) text += line + "\n";
  return text;
}

std::string lab_json(const std::vector<HostReport>& reports) {
  Json hosts = Json::array();
  for (const auto& [name, error, host] : reports) {
    const Json answer = host;
    Json entry{{"host", name}, {"error", or_null(error)}};
    for (const char* key : {"gpus", "jobs", "sweeps", "bookings"}) entry[key] = error ? Json() : answer[key];
    hosts.push_back(std::move(entry));
  }
  return to_text({{"schema", kSchema}, {"hosts", hosts}});
}

}  // namespace gpuden::render
