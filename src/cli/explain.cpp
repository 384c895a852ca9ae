#include <unistd.h>

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "host/recorder.hpp"
#include "render/explanation.hpp"
#include "render/findings.hpp"
#include "state/snapshot.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/files.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

struct ExplainOptions {
  bool json = false;
  bool all = false;
  bool log_only = false;
  std::optional<std::string> snapshot;
};

sys::Fd open_log(const std::string& path) {
  std::string reason;
  try {
    return sys::open_input(path);
  } catch (const sys::Error& error) {
    if (path == "-" || sys::exists(path)) throw sys::usage_error(error.what());
    reason = error.what();
  }
  std::vector<std::string_view> ids;
  for (const auto& fault : diagnose::all_faults()) ids.push_back(fault.id);
  throw sys::usage_error(reason,
                         format("nor is it a fault's id; the nearest is {}", sys::nearest(path, ids)));
}

diagnose::Explanation weigh(const diagnose::LogReading& reading, const ExplainOptions& options) {
  if (options.snapshot) {
    host::RecordedMachine recorded;
    return explain(reading,
                   state::check_recorded(state::replay_snapshot(*options.snapshot, recorded)).scene());
  }
  if (options.log_only || reading.faults.empty()) return explain(reading);
  try {
    host::Recorder live;
    return explain(reading, state::check_this_host(live).scene());
  } catch (const sys::Error& error) {
    say(format("could not check this host: {}", error.what()));
    return explain(reading);
  }
}

int explain(const ExplainOptions& options, const Strings& operands) {
  if (options.all) {
    print("# Faults\n\nThis is the output of `gpuden explain --all`.\n");
    for (const auto& fault : diagnose::all_faults()) print("\n" + render::fault_page(fault));
    return 0;
  }
  if (operands.size() > 1 || (operands.empty() && is_terminal(STDIN_FILENO))) {
    throw sys::usage_error("give one log file or fault id, or pipe a log in",
                           "for example: python train.py 2>&1 | gpuden explain");
  }
  const std::string source = operands.empty() ? "-" : operands[0];
  if (const auto* fault = diagnose::find_fault(source)) {
    const diagnose::Finding finding =
        make_finding(*fault, {diagnose::Severity::note, "", {std::string(fault->proof)}});
    print(options.json ? render::findings_json({finding}) : render::fault_page(*fault));
    return 0;
  }
  const diagnose::Explanation explanation = weigh(diagnose::read_log(open_log(source).get()), options);
  print(options.json ? render::explanation_json(explanation) : render::explanation_text(explanation));
  return explanation.names_a_cause() ? 0 : 1;
}

}  // namespace

Command explain_command() {
  const auto options = std::make_shared<ExplainOptions>();
  return {
      .name = "explain",
      .summary = "Name the set-up fault that a job's log shows",
      .operands = "[FILE|-|FAULT-ID]",
      .details = "Exit code: 0 if it names a cause, 1 if it finds none.",
      .options = {flag(0, "json", "Print JSON", options->json),
                  flag(0, "log-only", "Do not check this host, since the job ran elsewhere",
                       options->log_only),
                  host_option(options->snapshot), flag(0, "all", "Print every fault's page", options->all)},
      .run = [options](const auto& operands) { return explain(*options, operands); }};
}

}  // namespace gpuden::cli
