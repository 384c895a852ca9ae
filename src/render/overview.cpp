#include "render/overview.hpp"

#include <map>
#include <set>

#include "render/phrases.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

std::string text_of(const Json& value, std::string_view otherwise = "") {
  return value.is_string() ? value.get<std::string>() : std::string(otherwise);
}

std::optional<std::uint64_t> number_of(const Json& value) {
  return value.is_null() ? std::nullopt : std::optional(value.get<std::uint64_t>());
}

std::string describe_seconds(const Json& seconds) {
  constexpr std::uint64_t kCentury = 100ULL * 365 * 86400;
  return config::format_duration(std::chrono::seconds(std::min(seconds.get<std::uint64_t>(), kCentury)));
}

JobBrief brief_job(const Json& job) {
  JobBrief brief{.user = text_of(job["user"], "someone"),
                 .work = job["reservation"] == true ? "reserved" : text_of(job["program"])};
  if (job["note"].is_string()) brief.work += ": " + text_of(job["note"]);
  std::vector<std::string> times;
  if (!job["age_seconds"].is_null()) times.push_back(describe_seconds(job["age_seconds"]));
  if (!job["seconds_left"].is_null()) times.push_back(describe_seconds(job["seconds_left"]) + " left");
  if (!job["starts_within_seconds"].is_null())
    times.push_back("starts within " + describe_seconds(job["starts_within_seconds"]));
  brief.time = sys::join(times, ", ");
  if (job["wants"].is_object()) brief.wanted_gpus = number_of(job["wants"]["gpus"]).value_or(0);
  return brief;
}

GpuBrief brief_gpu(const Json& gpu) {
  const std::string state = text_of(gpu["state"]);
  GpuBrief brief{.index = gpu["index"].is_null() ? "?" : gpu["index"].dump(),
                 .model = sys::replace_all(text_of(gpu["model"], "unknown model"), "NVIDIA ", ""),
                 .state = sys::contains(kGpuStates, state) ? state : "unknown",
                 .remark = text_of(gpu["reason"], text_of(gpu["drain"], gpu["idle"] == true ? "idle" : "")),
                 .memory = number_of(gpu["memory_total_bytes"]),
                 .used_memory = number_of(gpu["memory_used_bytes"]),
                 .load_percent = number_of(gpu["load_percent"])};
  if (state != "unmanaged") return brief;
  std::set<std::string> users;
  for (const Json& process : gpu["processes"]) users.insert(text_of(process["user"], "someone"));
  for (const std::string& user : users) brief.users.push_back({user, "outside gpuden"});
  return brief;
}

Overview make_overview(const state::HostReport& report) {
  constexpr std::size_t kMostOnOneGpu = 64;
  Overview view{report.host, report.error};
  std::map<std::string, std::size_t> positions;
  for (const Json& gpu : report.gpus) {
    view.gpus.push_back(brief_gpu(gpu));
    positions[view.gpus.back().index] = view.gpus.size() - 1;
  }
  for (const Json& job : report.jobs) {
    if (!job["inside"].is_null()) continue;
    if (job["state"] == "waiting") view.queue.push_back(brief_job(job));
    for (const Json& index : job["gpus"]) {
      const auto position = positions.find(index.dump());
      if (position == positions.end()) continue;
      std::vector<JobBrief>& users = view.gpus[position->second].users;
      if (users.size() < kMostOnOneGpu) users.push_back(brief_job(job));
    }
  }
  return view;
}

}  // namespace

std::vector<std::string> Overview::free_gpus() const {
  std::vector<std::string> indices;
  for (const GpuBrief& gpu : gpus) {
    if (gpu.state == "free") indices.push_back(gpu.index);
  }
  return indices;
}

std::vector<Overview> make_overviews(const std::vector<state::HostReport>& reports) {
  std::vector<Overview> views;
  for (const state::HostReport& report : reports) views.push_back(make_overview(report));
  return views;
}

std::string say_where_free(const std::vector<Overview>& hosts) {
  std::vector<std::string> places;
  for (const Overview& host : hosts) {
    const std::size_t count = host.free_gpus().size();
    if (count == 0) continue;
    places.push_back(format("{} on {}{}", sys::counted(count, "GPU"), host.host,
                            host.queue.empty() ? "" : " (but jobs wait there)"));
  }
  if (!places.empty()) return format("Free: {}.", sys::join(places, ", "));
  const bool has_gaps =
      std::any_of(hosts.begin(), hosts.end(), [](const Overview& host) { return host.error; });
  return has_gaps ? "No host that has answered has a free GPU." : "No GPU is free.";
}

}  // namespace gpuden::render
