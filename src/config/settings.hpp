#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/fence_mode.hpp"
#include "config/selector.hpp"
#include "config/units.hpp"
#include "sys/clock.hpp"
#include "sys/environment.hpp"
#include "sys/text.hpp"

namespace gpuden::config {

struct Exclusion {
  Selector selector;
  std::string file;
  bool is_sites = true;
};

// The only GPUs that jobs of a scheduler's queue may use.
struct QueueRule {
  std::string queue;
  std::vector<Selector> gpus;
  std::string file;
};

// GPUs on which no job may start. Jobs that need them wait.
struct Drain {
  std::optional<std::vector<Selector>> gpus;  // none for all
  std::string note;
  bool is_rest_of_host = false;  // what is left of a drain of all GPUs, after some were let go
  std::optional<time_t> from;

  [[nodiscard]] bool has_begun() const { return !from || *from <= time(nullptr); }
  [[nodiscard]] bool is_hosts() const { return !gpus || is_rest_of_host; }
};

// What a batch job gets where its scheduler does not count GPUs, or may not.
enum class UncountedGpus { automatic, all, none };

enum class QueueOrder { fair, arrival };

constexpr sys::Duration kUsualProtectedTime = 1h;
constexpr sys::Duration kUsualShortTime = 1h;

template <typename Value>
struct Limit {
  Value value{};
  std::string place;  // "max_time in /etc/gpuden.toml"
  bool is_everyones = false;

  [[nodiscard]] const char* whom() const { return is_everyones ? "each user" : "you"; }
};

struct UserRule {
  double weight = 1;
  std::optional<Limit<int>> gpus;
  std::optional<Limit<sys::Duration>> time;
};

// The host memory of a job that names none, for each of its GPUs.
struct MemoryPerGpu {
  std::optional<Bytes> size;  // none for the GPU's share of the host's
};

struct SettingsFile {
  std::string path;
  std::string text;
  bool is_sites = false;

  bool operator==(const SettingsFile&) const = default;
};

enum class UnknownUsers { refuse, skip };

struct Settings {
  uid_t user = 0;  // who has read them
  UnknownUsers unknown_users = UnknownUsers::refuse;
  std::vector<Exclusion> exclude;
  std::vector<QueueRule> queues;
  std::optional<int> max_gpus_per_user;
  std::map<uid_t, UserRule> users;
  std::optional<time_t> next_lapse;  // of one of those
  int short_gpus = 0;
  QueueOrder order = QueueOrder::fair;
  std::vector<Drain> drains;
  std::optional<sys::Duration> max_time;
  std::optional<sys::Duration> default_time;
  std::optional<sys::Duration> max_reservation;
  std::optional<sys::Duration> idle_limit;
  std::optional<sys::Duration> protected_time;
  std::optional<sys::Duration> short_time;
  std::optional<sys::Duration> keep_jobs;
  std::optional<MemoryPerGpu> memory_per_gpu;
  Strings ignore_programs;
  Strings video_users;  // whose jobs the guard may leave every GPU open to
  Strings hosts;        // that `status` shows
  UncountedGpus uncounted_gpus = UncountedGpus::automatic;
  FenceMode fence = FenceMode::automatic;
  bool slot_is_gpu = false;
  bool hook_fence = false;
  sys::Duration hook_wait = 1min;
  Strings warnings;
  std::vector<SettingsFile> files;            // that all this was read from
  std::map<std::string, std::string> places;  // of the site's limits, by their keys

  [[nodiscard]] std::string place_of(const std::string& key) const;
  // With the site's limits, where the user has none of their own.
  [[nodiscard]] UserRule rule_of(uid_t uid) const;
  [[nodiscard]] UserRule own_rule() const { return rule_of(user); }
};

// Adds one file's rules. Rules only ever accumulate, so a later file cannot widen an earlier one's.
void add_settings(Settings& settings, std::string_view text, const std::string& file, bool is_sites);
// One of the site's files. It exists only while all users' jobs are being restored.
constexpr const char* kDrainWhileRestoring = "/run/gpuden-restore/drain.toml";

// The site's files, then the user's.
std::vector<SettingsFile> read_settings_files(const sys::Environment& environment);
Settings parse_settings(std::vector<SettingsFile> files, UnknownUsers unknown_users = UnknownUsers::refuse);
Settings load_settings(const sys::Environment& environment);

}  // namespace gpuden::config
