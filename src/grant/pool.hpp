#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace gpuden::grant {

// A set of GPUs or CPUs that runs divide among themselves. Runs compete only with runs of the same pool.
class Pool {
 public:
  enum class Kind {
    host,     // the whole machine
    lease,    // what an outer job holds
    rank,     // one rank's part of the lease that a launcher's ranks share
    grant,    // the GPUs that a scheduler named for one of its jobs
    pretend,  // a host that does not exist, whose jobs no real view shows
    unknown,  // a later release's
  };

  Pool() = default;  // the host's
  static Pool of_lease(std::string_view job_id);
  static Pool of_rank(std::string_view job_id, int rank);
  static Pool of_grant(std::string_view key);
  static Pool pretend(std::string_view key);
  // From its name in the ledger.
  static Pool parse(std::string_view name);

  [[nodiscard]] bool is(Kind kind) const { return kind_ == kind; }
  [[nodiscard]] const std::string& name() const { return name_; }
  // The job whose lease it divides.
  [[nodiscard]] std::optional<std::string> outer_job() const;

  auto operator<=>(const Pool&) const = default;

 private:
  Pool(Kind kind, std::string name) : kind_(kind), name_(std::move(name)) {}

  Kind kind_ = Kind::host;
  std::string name_ = "host";
};

bool is_job_id(std::string_view text);

}  // namespace gpuden::grant
