#pragma once

#include "config/listed_commands.hpp"
#include "store/description.hpp"
#include "store/journal.hpp"

namespace gpuden::store {

// One start of a job: the first, or a rerun.
struct Run {
  int number = 0;
  Status status;
  Soundness soundness = Soundness::whole;  // of its journal
};

constexpr std::size_t kLargestAttachment = 64 << 20;

// What is stored beside a description, which has the checksums.
struct Attachments {
  std::optional<std::string> commands;
  std::optional<std::string> script;
  std::optional<std::string> input;
};

// What the owner is known to have seen of a run.
enum class Mark {
  awaited,   // `wait` has told that it did not succeed
  given_up,  // `jobs` has shown it as lost, so the next reboot must not bring it back
};

// The folder of one submitted job.
//
// It is made whole under a draft's name, and renamed to the job's id by its runner. So a crash leaves no job,
// or one that is complete. Each run has a journal, "run.N", which comes into being as a hard link. Only one
// process can make that, even over NFS, so two who rerun a job at once never both start it. Whoever
// removes the job takes that name first, so it is never removed under a rerun, nor rerun while it is removed.
class JobFolder {
 public:
  explicit JobFolder(std::string path) : path_(std::move(path)) {}
  // In the folder of all jobs. Nothing is left of it if it throws.
  static JobFolder write_draft(const std::string& jobs, Description description,
                               const Attachments& attachments);
  // For a rerun, with other options or another text of its script. Readers see the old description or the
  // new.
  void amend(Description description, const std::optional<std::string>& text) const;
  void publish(const std::string& id);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string log() const { return path_ + "/log"; }
  [[nodiscard]] std::string on_end_log() const { return path_ + "/on-end.log"; }
  [[nodiscard]] std::string script(const KeptScript& kept) const {
    return path_ + "/script-" + kept.checksum;
  }
  [[nodiscard]] std::string input() const { return path_ + "/input"; }
  [[nodiscard]] std::string journal(int run) const;
  // The folder of a sweep's logs.
  [[nodiscard]] std::string logs(const SweepSource& sweep) const {
    return sweep.logs.value_or(path_ + "/logs");
  }

  [[nodiscard]] Description read_description(Reading reading) const;
  // Throws if they are damaged.
  [[nodiscard]] config::CommandList read_commands(const SweepSource& sweep) const;
  // Throws if the copy of its script or of its input is damaged.
  void check_copies(const Description& description) const;
  // A mark that cannot be written is left out.
  void mark(Mark mark, int run) const;
  [[nodiscard]] std::optional<double> time_of(Mark mark, int run) const;
  [[nodiscard]] bool has_mark(Mark mark, int run) const { return time_of(mark, run).has_value(); }
  // Throws if it has none that can be read.
  [[nodiscard]] Run read_last_run() const;
  // Throws if that run has been started already.
  void claim(int run, const Status& first) const;
  // Keeps that run from ever starting. False if it has started already.
  [[nodiscard]] bool bar_run(int run) const;
  [[nodiscard]] int count_runs() const;

 private:
  [[nodiscard]] std::string mark_path(Mark mark, int run) const;

  std::string path_;
};

}  // namespace gpuden::store
