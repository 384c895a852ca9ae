#pragma once

#include "store/job_folder.hpp"
#include "store/recent_runs.hpp"
#include "sys/clock.hpp"
#include "sys/text.hpp"

namespace gpuden::store {

// All of the user's submitted jobs, on every host that has this home.
class Store {
 public:
  // Throws without a home, and if others could change what is in the folder.
  explicit Store(const sys::Environment& environment);
  static bool has_a_place(const sys::Environment& environment);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Strings ids() const;
  [[nodiscard]] JobFolder folder_of(std::string_view id) const;
  [[nodiscard]] bool has(std::string_view id) const;

  [[nodiscard]] JobFolder write_draft(const Description& description, const Attachments& attachments) const;

  // It is gone at once, however far the removal gets. A draft that has just been published stays whole.
  void discard(const JobFolder& folder, std::string_view id) const;
  [[nodiscard]] RecentRuns recent_runs() const { return RecentRuns(path_); }

  // The jobs whose folders have not changed for that long.
  [[nodiscard]] Strings find_untouched(sys::Duration length) const;
  // For a job whose last run has that number and is over. False if it has been rerun since, and then stays.
  bool remove(std::string_view id, int last_run) const;
  // What crashes have left of drafts and of removals.
  void clear_remains() const;

  // For work that looks at every job. With many of them, it is true at most once an hour.
  [[nodiscard]] bool is_time_to_tidy() const;

 private:
  std::string path_;
};

}  // namespace gpuden::store
