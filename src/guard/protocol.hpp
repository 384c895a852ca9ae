#pragma once

#include <cstdint>
#include <string_view>

// What a client and the guard agree on. docs/guard.md says why it is safe.
namespace gpuden::guard {

constexpr const char* kSocket = "/run/gpuden/guard";
// It reads nothing, and tells whoever connects what NVML says.
constexpr const char* kLookoutSocket = "/run/gpuden/lookout";
// While this exists, the guard is on.
constexpr const char* kRulesFile = "/run/gpuden/rules";
// "GPU CGROUP-FOLDER BYTES" for each sharer, from the guard to the lookout.
constexpr const char* kSharersFile = "/run/gpuden/sharers";
constexpr const char* kHistoryFile = "/var/log/gpuden/history.jsonl";
constexpr std::string_view kJobScopePrefix = "gpuden-job-";
constexpr std::string_view kShelterScopePrefix = "gpuden-wait-";

// The only message. Beside it travel the caller's pidfd, and then the listening sockets of its lease.
struct Request {
  enum class Kind : std::uint8_t {
    shelter,   // move me out of my session, and give me nothing
    job,       // move me to a scope that can open these GPUs and no others
    opening,   // open these GPUs to all of my user's processes that are in no job
    open_job,  // as `job`, but close no GPU to it; only for the site's video_users
    visit,     // move me to the scope of my own job; this one has no lease
  };
  std::uint8_t version = 1;
  Kind kind = Kind::shelter;
  std::uint16_t shares = 0;  // 1 if other users may have the same GPU
  std::uint32_t grace_seconds = 0;
  std::uint64_t memory_bytes = 0;    // 0 for no limit
  std::uint32_t gpu_memory_mib = 0;  // a sharer's
  std::int32_t visited = 0;          // a process of that job
};
static_assert(sizeof(Request) == 24);

// The reply is this byte, or else the reason.
constexpr char kGranted = 'y';

}  // namespace gpuden::guard
