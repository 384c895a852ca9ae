#include "cli/submit_options.hpp"

#include "cli/output.hpp"
#include "render/answers.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

using Text = const std::string&;

std::string parse_name(Text text) {
  constexpr std::size_t kLongest = 64;
  std::string name(sys::trim(text));
  if (name.empty() || name.size() > kLongest) throw sys::Error(format("a name has 1 to {} bytes", kLongest));
  if (name != sys::printable(name) || sys::contains(name, ',') || name.starts_with('-'))
    throw sys::Error("a name cannot have commas or control characters, or start with a dash");
  if (grant::is_job_id(sys::lower(name))) throw sys::Error(format("'{}' would be taken for an id", name));
  return name;
}

// An empty one is mostly the output of a `submit` that has failed.
void add_prerequisites(Text text, Strings& after) {
  const auto parts = sys::split(text, ',');
  const auto is_blank = [](std::string_view part) { return sys::trim(part).empty(); };
  if (parts.empty() || std::ranges::any_of(parts, is_blank)) throw sys::Error("an id is empty");
  sys::append(after, parts);
}

int parse_retries(Text text) {
  constexpr int kMost = 1000;
  const int retries = config::parse_count(text, 0);
  if (retries > kMost) throw sys::Error(format("{} is more than the limit of {}", retries, kMost));
  return retries;
}

}  // namespace

std::vector<Option> declare_extras(store::Extras& extras) {
  return {{0, "name", "NAME", "A name that can stand for its id",
           [&](Text text) { extras.name = parse_name(text); }},
          {0, "after", "ID,...", "Start once these have succeeded; be skipped if one fails",
           [&](Text text) { add_prerequisites(text, extras.after); }},
          {0, "after-any", "ID,...", "Start once these have ended, in any way",
           [&](Text text) { add_prerequisites(text, extras.after_any); }},
          flag(0, "resumable", "It may be stopped, and goes on when started again", extras.resumable),
          {0, "retries", "N", "Run a command that fails up to N more times",
           [&](Text text) { extras.retries = parse_retries(text); }},
          {0, "on-end", "COMMAND", "Run this with sh at the end, with $GPUDEN_STATE set",
           [&](Text text) { extras.on_end = text; }}};
}

std::vector<Option> declare_stored_options(RunOptions& options) {
  std::vector<Option> all = declare_run_options(options);
  std::erase_if(all, [](const Option& option) { return sys::is_one_of(option.name, "per-rank host json"); });
  return all;
}

Option in_reservation_option(RunOptions& options) {
  return in_option(options, "In this reservation or booking of yours");
}

run::JobSpec resolve_stored_spec(const RunOptions& options) {
  run::JobSpec spec = resolve_spec(options);
  if (spec.visited)
    throw sys::Error(format("{} is a job, and no reservation or booking", *spec.visited),
                     "`gpuden run --in` enters a job");
  return spec;
}

void print_submitted(const backend::Submitted& job, const run::Listener& listener, bool json) {
  const std::string limit =
      job.terms.limit ? ", time limit " + config::format_duration(*job.terms.limit) : "";
  listener.notice(
      format("job {0}: {1}{2}; `gpuden logs -f {0}` follows it", job.id, store::name_of(job.state), limit));
  print(json ? render::submitted_json(job.id) : job.id + "\n");
}

}  // namespace gpuden::cli
