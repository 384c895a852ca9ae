#include "launch/cancel.hpp"

#include <unistd.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/overview.hpp"
#include "ledger/reservation.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

ledger::Record find_own_job(const std::vector<ledger::Job>& jobs, const std::string& typed) {
  const std::string id = sys::lower(sys::trim(typed));
  const char* help = "`gpuden status` lists the ids";
  if (!ledger::is_job_id(id))
    throw sys::Error(format("'{}' is not a job's id", typed), help, sys::Error::Kind::usage);
  const auto job =
      std::find_if(jobs.begin(), jobs.end(), [&](const ledger::Job& each) { return each.record.id == id; });
  if (job == jobs.end()) throw sys::Error(format("there is no job {}; it may have ended", id), help);
  if (job->owner.uid != geteuid() && geteuid() != 0)
    throw sys::Error(format("job {} is {}'s", id, owner_name(*job)), "only its owner or root can end it");
  return job->record;
}

// Every id is checked before anything is ended.
std::vector<ledger::Record> find_own_jobs(const std::vector<std::string>& ids) {
  const auto jobs = ledger::take_census(std::string(grant::kHostScope), {}, ledger::Jobs::all);
  std::vector<ledger::Record> records;
  records.reserve(ids.size());
  for (const auto& id : ids) records.push_back(find_own_job(jobs, id));
  return records;
}

void end_all(std::vector<ledger::Record> records) {
  // Waiting ones first, or they would start on what the others give back.
  std::stable_partition(records.begin(), records.end(),
                        [](const ledger::Record& record) { return !record.running; });
  for (const auto& record : records) {
    launch::cancel_job(record.id, record.reserved_for.has_value());
    say(format("{} {}", record.reserved_for ? "released" : "cancelled", record.id));
  }
}

int cancel(const std::vector<std::string>& ids) {
  if (ids.empty())
    throw sys::Error("`cancel` needs a job's id", "`gpuden status` lists them", sys::Error::Kind::usage);
  end_all(find_own_jobs(ids));
  return 0;
}

int release(const std::vector<std::string>& ids) {
  const auto records = ids.empty() ? ledger::own_reservations() : find_own_jobs(ids);
  for (const auto& record : records) {
    if (!record.reserved_for)
      throw sys::Error(format("{} is a job, not a reservation", record.id), "`gpuden cancel` ends a job");
  }
  if (records.empty()) say("you have no reservation");
  end_all(records);
  return 0;
}

}  // namespace

Command cancel_command() {
  return {.name = "cancel",
          .summary = "End one of your jobs, waiting or running",
          .operands = "ID...",
          .details = "Its processes get SIGTERM, and SIGKILL 10 s later.",
          .run = cancel};
}

Command release_command() {
  return {.name = "release",
          .summary = "Give back your reservations, or those with these ids",
          .operands = "[ID...]",
          .details = "A job that runs on a reserved GPU keeps it until it ends.",
          .run = release};
}

}  // namespace gpuden::cli
