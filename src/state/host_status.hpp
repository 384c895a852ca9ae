#pragma once

#include "host/host.hpp"
#include "ledger/record.hpp"
#include "policy/decide.hpp"
#include "sys/text.hpp"

// The host and the ledger side by side. Every view renders this one value, whether it was read here, replayed
// from a snapshot, or sent by another host. docs/running.md describes the members, which are its JSON's keys.
namespace gpuden::state {

using host::GpuIndex;

struct Wants {
  int gpus = 0;
  std::vector<GpuIndex> among;
  int cpus = 0;
};

enum class JobState { running, waiting };

struct JobStatus {
  std::string id;  // empty for a lease that no record explains
  std::optional<uid_t> uid;
  std::string user;  // only ever the kernel's word
  std::optional<pid_t> pid;
  JobState state = JobState::running;
  std::vector<GpuIndex> gpus;
  std::vector<int> cpus;
  std::string note;
  std::string program;
  std::optional<sys::Duration> age_seconds;
  bool reservation = false;
  std::optional<sys::Duration> seconds_left;
  std::optional<config::Bytes> share_bytes;
  std::optional<config::Bytes> memory_used_bytes;
  std::optional<bool> exceeds_share;
  std::optional<std::string> inside;
  bool in_other_container = false;
  std::string sweep;
  std::optional<std::size_t> line;
  std::optional<Wants> wants;
  std::optional<std::size_t> place;
  std::optional<policy::Reason> waits_for;  // none if it is about to start
  std::optional<sys::Duration> starts_within_seconds;
  bool resumable = false;
  bool giving_way = false;  // it has been told to stop
  Strings in_the_way;       // running jobs: those that give way to it, or the one that it needs last
  bool set_aside = false;   // it keeps no GPU, since that job is not expected to end

  // These do not leave the host.
  config::Terms terms;
  std::optional<int> gpu_limit;  // its user's
  bool has_everyones_limit = false;
  grant::Pool gpu_pool;
  grant::Pool cpu_pool;

  [[nodiscard]] bool is_running() const { return state == JobState::running; }
  [[nodiscard]] Wants wanted() const { return wants.value_or(Wants{}); }
  // As people know it.
  [[nodiscard]] std::string label() const { return line ? ledger::SweepPart{sweep, *line}.label() : id; }
};

struct ProcessStatus {
  pid_t pid = 0;
  std::optional<config::Bytes> memory_bytes;
  std::string user;
  std::string job;  // the holder of that GPU which it descends from
};

enum class GpuState { unknown, free, kept, leased, shared, unmanaged, excluded, unavailable, drained };
using JobPosition = std::size_t;

struct GpuStatus {
  std::optional<GpuIndex> index;  // only another host can fail to say
  std::string vendor;
  std::string pci;
  std::optional<std::string> uuid;
  std::optional<std::string> model;
  GpuState state = GpuState::unknown;
  std::optional<GpuIndex> parent;
  bool integrated = false;
  std::optional<std::string> reason;
  std::optional<std::string> drain;  // its note, which may be empty
  std::optional<sys::Duration> drain_in_seconds;
  std::optional<sys::Duration> longest_job_seconds;  // if it is one of the short_gpus
  std::string job;
  std::string kept_for;
  std::optional<bool> idle;
  std::optional<config::Bytes> memory_total_bytes;
  std::optional<config::Bytes> memory_used_bytes;
  std::optional<int> load_percent;
  std::optional<bool> display;
  std::optional<std::vector<ProcessStatus>> processes;

  // These do not leave the host.
  std::vector<JobPosition> holders;  // jobs come before the reservation that they run in
  std::string excluded_by;           // a settings file
  bool drives_display = false;

  [[nodiscard]] bool is_among(const std::vector<GpuIndex>& gpus) const { return sys::contains(gpus, index); }
  [[nodiscard]] std::vector<ProcessStatus> known_processes() const {
    return processes.value_or(std::vector<ProcessStatus>{});
  }
};

// Its commands that wait or run are among the jobs.
struct SweepStatus {
  std::string id;
  std::string user;
  std::string name;
  ledger::SweepCounts counts;
};

struct BookingStatus {
  std::string id;
  std::string user;
  std::vector<GpuIndex> gpus;
  std::optional<time_t> start;        // none in a snapshot
  sys::Duration starts_in_seconds{};  // negative while it waits for a job that has overrun
  sys::Duration seconds{};
  std::string note;

  [[nodiscard]] bool has_begun() const { return starts_in_seconds <= sys::Duration{}; }
};

struct HostStatus {
  std::string host;
  std::optional<time_t> time;   // none for a snapshot
  std::vector<GpuStatus> gpus;  // by index
  std::vector<JobStatus> jobs;  // the running ones by start, and then the queue
  std::vector<SweepStatus> sweeps;
  std::vector<BookingStatus> bookings;  // by their start

  // These do not leave the host.
  bool is_seen_from_container = false;

  [[nodiscard]] const GpuStatus& at(GpuIndex index) const { return gpus.at(config::number(index)); }
};

}  // namespace gpuden::state
