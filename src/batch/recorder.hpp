#pragma once

#include "store/job_folder.hpp"
#include "store/results.hpp"

namespace gpuden::batch {

// Where a runner writes: a stored job's journal, a sweep's logs, and the results beside those if they are in
// a folder of the user's. What has line 0 is about the job as a whole, and is in the job's own log.
class Recorder {
 public:
  explicit Recorder(std::string id) : id_(std::move(id)) {}

  // For a stored job. Returns its folder, which is no draft any more. Throws if that run has been started
  // already.
  store::JobFolder claim(const store::JobFolder& job, int run, const store::Status& first);
  // Locks that folder.
  void keep_logs_in(const std::string& folder);
  void keep_logs_in_job(const std::string& folder);

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] const std::string& logs() const { return logs_; }
  [[nodiscard]] std::vector<int> locks() const;
  [[nodiscard]] std::string log_of(const config::ListedCommand& command) const;
  // For appending. A sweep's command is noted in it.
  [[nodiscard]] sys::Fd open_log(const config::ListedCommand& command) const;
  // Says there how the command has ended.
  void end_log(const config::ListedCommand& command, const store::Status& result,
               std::string_view more = "") const;

  // These throw if they cannot write.
  void make_room(std::size_t lines);
  void note(store::Status status);
  void flush() const;
  // Writes the job's status again, with a new place in the queue or time limit.
  void note_change(sys::Deadline ticket, std::optional<sys::Duration> limit, bool is_held);

  // For the other processes of a job that is no sweep, once the runner is gone.
  void note_without_runner(store::Status status) const;

  [[nodiscard]] bool is_stored() const { return job_.has_value(); }
  [[nodiscard]] bool has_job_started() const { return last_.started.has_value(); }
  [[nodiscard]] bool has_seen_code() const { return has_seen_code_; }
  void give_up_coming_back() { last_.comes_back = false; }
  // With what is known of the job as a whole.
  [[nodiscard]] store::Status complete(store::Status job) const;

 private:
  std::string id_;
  std::optional<store::JobFolder> job_;
  std::optional<store::Journal> journal_;
  std::string logs_;
  std::optional<store::ResultsFile> results_;
  store::Status last_;  // of the job as a whole
  bool has_seen_code_ = false;
};

}  // namespace gpuden::batch
