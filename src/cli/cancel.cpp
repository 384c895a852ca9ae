#include "jobs/cancel.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "sys/format.hpp"

namespace gpuden::cli {
namespace {

void end_all(const std::vector<launch::CancelTarget>& targets) {
  for (const auto& target : targets) {
    launch::cancel_job(target);
    say(format("{} {}", target.is_reservation ? "released" : "cancelled", target.id));
  }
}

int cancel(const std::vector<std::string>& ids) {
  if (ids.empty())
    throw sys::Error("`cancel` needs a job's id", "`gpuden status` lists them", sys::Error::Kind::usage);
  end_all(jobs::find_own_jobs(ids));
  return 0;
}

int release(const std::vector<std::string>& ids) {
  const auto targets = jobs::find_own_reservations(ids);
  if (targets.empty()) say("you have no reservation");
  end_all(targets);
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
