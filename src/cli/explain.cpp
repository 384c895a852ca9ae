#include <unistd.h>

#include <memory>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "diagnose/log_scan.hpp"
#include "render/findings.hpp"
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
};

sys::Fd open_log(const std::string& path) {
  std::string reason;
  try {
    return sys::open_input(path);
  } catch (const sys::Error& error) {
    if (path == "-" || sys::exists(path)) throw sys::Error(error.what(), "", sys::Error::Kind::usage);
    reason = error.what();
  }
  std::vector<std::string_view> ids;
  for (const auto& fault : diagnose::all_faults()) ids.push_back(fault.id);
  throw sys::Error(reason, format("nor is it a fault's id; the nearest is {}", sys::nearest(path, ids)),
                   sys::Error::Kind::usage);
}

int explain(const ExplainOptions& options, const std::vector<std::string>& operands) {
  if (options.all) {
    print("# Faults\n\nThis is the output of `gpuden explain --all`.\n");
    for (const auto& fault : diagnose::all_faults()) print("\n" + render::fault_page(fault));
    return 0;
  }
  if (operands.size() > 1 || (operands.empty() && is_terminal(STDIN_FILENO))) {
    throw sys::Error("give one log file or fault id, or pipe a log in",
                     "for example: python train.py 2>&1 | gpuden explain", sys::Error::Kind::usage);
  }
  const std::string source = operands.empty() ? "-" : operands[0];
  if (const auto* fault = diagnose::find_fault(source)) {
    const diagnose::Finding finding =
        make_finding(*fault, {diagnose::Severity::note, "", {std::string(fault->proof)}});
    print(options.json ? render::findings_json({finding}) : render::fault_page(*fault));
    return 0;
  }
  const auto findings = diagnose::explain_log(open_log(source).get());
  print(options.json ? render::findings_json(findings)
                     : render::findings_text(findings, render::Notes::full));
  if (findings.empty() && !options.json)
    print("This log shows no known set-up fault. `gpuden doctor` checks the machine.\n");
  return findings.empty() ? 1 : 0;
}

}  // namespace

Command explain_command() {
  const auto options = std::make_shared<ExplainOptions>();
  return {.name = "explain",
          .summary = "Name the set-up fault that a job's log shows",
          .operands = "[FILE|-|FAULT-ID]",
          .details = "Exit code: 0 if it names a cause, 1 if it finds none.",
          .options = {flag(0, "json", "Print JSON", options->json),
                      flag(0, "all", "Print every fault's page", options->all)},
          .run = [options](const auto& operands) { return explain(*options, operands); }};
}

}  // namespace gpuden::cli
