#include "backend/cancel.hpp"

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/run_options.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct CancelOptions {
  bool all = false;
  std::string reason;
};

void end_all(const std::vector<backend::Cancellable>& targets, const std::string& reason) {
  backend::cancel(targets, reason);
  for (const auto& target : targets)
    say(format("{} {}", target.is_reservation ? "released" : "cancelled", target.name.label()));
}

int cancel(const CancelOptions& options, const Strings& typed) {
  if (typed.empty() != options.all)
    throw sys::usage_error("`cancel` needs a job's id, or else --all", "`gpuden status` lists them");
  const auto targets = options.all ? backend::find_all_own_jobs() : backend::find_own_jobs(typed);
  if (targets.empty()) say("you have no job");
  end_all(targets, options.reason);
  return 0;
}

int release(const Strings& typed) {
  if (typed.size() == 1 && backend::drop_unrestored_booking(typed[0])) {
    say("released " + typed[0]);
    return 0;
  }
  const auto targets = backend::find_own_reservations(typed);
  if (targets.empty()) say("you have no reservation; a booking is released by its id");
  end_all(targets, "");
  return 0;
}

}  // namespace

Command cancel_command() {
  const auto options = std::make_shared<CancelOptions>();
  const auto set_reason = [options](const std::string& text) { options->reason = parse_note(text); };
  return {.name = "cancel",
          .summary = "End your jobs or sweeps, waiting or running",
          .operands = "[ID...]",
          .details = "Their processes get SIGTERM, and SIGKILL after their --grace.",
          .options = {flag(0, "all", "All of your own, but no reservation", options->all),
                      {'n', "reason", "TEXT", "Why; the job's owner is told", set_reason}},
          .run = [options](const auto& typed) { return cancel(*options, typed); }};
}

Command release_command() {
  return {.name = "release",
          .summary = "Give back your reservations, or the ones or bookings with these ids",
          .operands = "[ID...]",
          .details = "A job that runs on a reserved GPU keeps it until it ends.",
          .run = release};
}

}  // namespace gpuden::cli
