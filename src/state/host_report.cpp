#include "state/host_report.hpp"

#include <sstream>

#include "state/status_fields.hpp"

namespace gpuden::state {
namespace {

// A login script may print before it.
std::string_view from_documents_start(std::string_view answer) {
  const auto schema = answer.find("\"schema\"");
  const auto start = answer.rfind('{', schema);
  if (schema == std::string_view::npos || start == std::string_view::npos) return {};
  return answer.substr(start);
}

// What follows the document is left unread.
sys::Untrusted parse_first(std::string_view text) {
  try {
    sys::Untrusted document;
    std::istringstream(std::string(text)) >> document;
    return document;
  } catch (const sys::Untrusted::exception&) {
    return {};
  }
}

void find_holders(GpuStatus& gpu, const std::vector<JobStatus>& jobs) {
  for (JobPosition position = 0; position < jobs.size() && gpu.holders.size() < policy::kMostSharers;
       ++position) {
    const JobStatus& job = jobs[position];
    if (!job.inside && gpu.is_among(job.gpus)) gpu.holders.push_back(position);
  }
  std::ranges::stable_sort(gpu.holders, {}, [&](JobPosition holder) { return jobs[holder].reservation; });
}

}  // namespace

HostReport read_host_report(std::string host, std::string_view answer) {
  constexpr std::ptrdiff_t kMostContainers = 60'000;
  constexpr std::size_t kMostGpus = 1024;
  const std::string_view text = from_documents_start(answer);
  const auto opens = [](char letter) { return letter == '{' || letter == '['; };
  if (std::ranges::count_if(text, opens) > kMostContainers)
    return {std::move(host), "its answer is too long"};

  const sys::Untrusted document = parse_first(text);
  const auto has_list = [&](const char* key) { return document.contains(key) && document[key].is_array(); };
  if (!has_list("gpus") || !has_list("jobs")) return {std::move(host), "its answer is not gpuden's status"};
  if (document["gpus"].size() > kMostGpus) return {std::move(host), "its answer is too long"};

  HostReport report{std::move(host)};
  sys::take(document, report.status);
  for (GpuStatus& gpu : report.status.gpus) find_holders(gpu, report.status.jobs);
  return report;
}

}  // namespace gpuden::state
