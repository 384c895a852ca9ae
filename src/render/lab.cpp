#include "render/lab.hpp"

#include <map>
#include <set>

#include "render/json.hpp"
#include "render/overview.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

std::string list_users(const Overview& host) {
  std::map<std::string, std::set<std::string>> gpus_by_user;
  for (const GpuBrief& gpu : host.gpus) {
    for (const JobBrief& job : gpu.users) gpus_by_user[job.user].insert(gpu.index);
  }
  std::vector<std::string> parts;
  for (const auto& [user, gpus] : gpus_by_user) parts.push_back(format("{} {}", user, gpus.size()));
  return sys::join(parts, ", ");
}

// The free ones' come first, since the column may be cut.
std::string list_models(const Overview& host) {
  std::vector<std::string> models;
  for (const bool is_free : {true, false}) {
    for (const GpuBrief& gpu : host.gpus) {
      if ((gpu.state == "free") == is_free && !sys::contains(models, gpu.model)) models.push_back(gpu.model);
    }
  }
  return sys::join(models, ", ");
}

Row describe(const Overview& host) {
  const std::vector<std::string> free = host.free_gpus();
  return {{host.host, format("{} of {}", free.size(), host.gpus.size()),
           free.empty() ? "-" : sys::join(free, ","), std::to_string(host.queue.size()), list_models(host),
           list_users(host)},
          free.empty() ? Colour::none : Colour::green};
}

}  // namespace

std::string lab_text(const std::vector<state::HostReport>& reports, std::size_t width) {
  const std::vector<Overview> hosts = make_overviews(reports);
  std::vector<Row> rows;
  std::vector<Row> failures;
  for (const Overview& host : hosts) {
    if (host.error) failures.push_back({{host.host, *host.error}, Colour::yellow});
    if (!host.error) rows.push_back(describe(host));
  }
  const std::vector<Column> columns{{"HOST", 20},         {"FREE", 10},  {"GPUS", 15},
                                    {"WAITING", 7, true}, {"MODEL", 20}, {"IN USE BY"}};
  std::string text;
  if (!rows.empty()) text += render_table(columns, std::move(rows), width) + "\n";
  if (!failures.empty()) text += render_table({{"HOST", 20}, {"PROBLEM"}}, std::move(failures), width) + "\n";
  for (const std::string& line : wrap(say_where_free(hosts), width)) text += line + "\n";
  return text;
}

std::string lab_json(const std::vector<state::HostReport>& reports) {
  Json hosts = Json::array();
  for (const auto& [host, error, gpus, jobs] : reports) {
    hosts.push_back({{"host", host},
                     {"error", or_null(error)},
                     {"gpus", error ? Json() : gpus},
                     {"jobs", error ? Json() : jobs}});
  }
  return to_text({{"schema", kSchema}, {"hosts", hosts}});
}

}  // namespace gpuden::render
