#pragma once

#include "config/units.hpp"
#include "state/host_report.hpp"

// A host's report in the terms in which the views of several hosts show it.
namespace gpuden::render {

struct JobBrief {
  std::string user;
  std::string work;  // its program and its note
  std::string time;  // how long it has run or waited, and what is left
  std::uint64_t wanted_gpus = 0;
};

struct GpuBrief {
  std::string index;
  std::string model;
  std::string state;   // one of kGpuStates, or "unknown"
  std::string remark;  // why it cannot be had, or that it is idle
  std::optional<config::Bytes> memory;
  std::optional<config::Bytes> used_memory;
  std::optional<std::uint64_t> load_percent;
  std::vector<JobBrief> users;
};

struct Overview {
  std::string host;
  std::optional<std::string> error;
  std::vector<GpuBrief> gpus;
  std::vector<JobBrief> queue;

  [[nodiscard]] std::vector<std::string> free_gpus() const;
};

std::vector<Overview> make_overviews(const std::vector<state::HostReport>& reports);
// "Free: 2 GPUs on gpu1, 1 GPU on gpu3."
std::string say_where_free(const std::vector<Overview>& hosts);

}  // namespace gpuden::render
