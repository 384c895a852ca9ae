#pragma once

#include "store/job_folder.hpp"

namespace gpuden::store {

// A job is removed this long after it has ended.
constexpr std::chrono::days kKeptFor{30};

// All of the user's submitted jobs, on every host that has this home.
class Store {
 public:
  // Throws without a home, and if others could change what is in the folder.
  explicit Store(const sys::Environment& environment);
  static bool has_a_place(const sys::Environment& environment);

  [[nodiscard]] std::vector<std::string> ids() const;
  [[nodiscard]] JobFolder folder_of(std::string_view id) const;
  [[nodiscard]] bool has(std::string_view id) const;

  [[nodiscard]] JobFolder write_draft(const Description& description,
                                      const config::CommandList* commands) const;

  // The jobs whose folders have not changed for kKeptFor. It also clears away what crashes have left.
  [[nodiscard]] std::vector<std::string> find_old_jobs() const;
  // The job is gone at once, however far the removal gets.
  void remove(std::string_view id) const;

 private:
  std::string path_;
};

}  // namespace gpuden::store
