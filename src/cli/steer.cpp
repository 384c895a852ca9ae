#include <memory>

#include "backend/steering.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"
#include "config/units.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

int extend(const Strings& operands) {
  if (operands.size() != 2)
    throw sys::usage_error("`extend` needs an id and a duration", "for example: gpuden extend 3fa9c1d2 2h");
  const sys::Duration more = config::parse_duration(operands[1].substr(operands[1].starts_with('+') ? 1 : 0));
  const backend::JobName name = backend::find_jobs({operands[0]}, backend::Among::all)[0];
  const auto limit = backend::extend(name, more);
  say(format("extended {} by {}{}", name.label(), config::format_duration(more),
             limit ? ", to " + config::format_duration(*limit) + " in all" : ""));
  return 0;
}

int promote(const Strings& operands) {
  if (operands.size() != 1)
    throw sys::usage_error("`promote` needs one job's id", "`gpuden status` lists them");
  const backend::JobName name = backend::find_jobs(operands, backend::Among::all)[0];
  backend::promote(name);
  say(format("{} is the first of its owner's waiting jobs", name.label()));
  return 0;
}

int hold(const Strings& typed, bool undoes) {
  if (typed.empty()) throw sys::usage_error("`hold` needs a job's id", "`gpuden jobs` lists them");
  int code = 0;
  for (const backend::JobName& name : backend::find_jobs(typed, backend::Among::all)) {
    try {
      backend::hold(name, !undoes);
      say(undoes ? format("{} may start again", name.label())
                 : format("{0} keeps its place, and starts nothing until `gpuden hold --undo {0}`",
                          name.label()));
    } catch (const sys::Error& error) {
      code = report_failure(error, false);
    }
  }
  return code;
}

}  // namespace

Command hold_command() {
  const auto undoes = std::make_shared<bool>();
  return {.name = "hold",
          .summary = "Keep waiting jobs, or the rest of a sweep, from starting",
          .operands = "ID...",
          .details = "They keep their places, and others pass them. What runs goes on.",
          .options = {flag(0, "undo", "Let them start again", *undoes)},
          .run = [undoes](const auto& typed) { return hold(typed, *undoes); }};
}

Command extend_command() {
  return {
      .name = "extend",
      .summary = "Give a job, a reservation or a booking more time",
      .operands = "ID DURATION",
      .details =
          "It is refused if that breaks a booking, a site's limit, or the promise on which the job borrowed.",
      .run = extend};
}

Command promote_command() {
  return {.name = "promote",
          .summary = "Put a waiting job before your other ones",
          .operands = "ID",
          .details = "No other user's job loses its place.",
          .run = promote};
}

}  // namespace gpuden::cli
