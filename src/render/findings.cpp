#include "render/findings.hpp"

#include <sys/utsname.h>

#include <array>

#include "diagnose/rules.hpp"
#include "render/colour.hpp"
#include "render/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using diagnose::Severity;

const char* name_of(Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<std::size_t>(severity));
}

std::string describe_host(const state::Checkup& checkup) {
  const host::Host& host = checkup.seen.host;
  std::string text = "No usable GPU";
  if (!host.gpus.empty())
    text = format("{}, of which {} can open {}", sys::counted(host.gpus.size(), "GPU"),
                  host.is_guarded ? "your jobs" : "you", host.reachable().size());
  if (const auto driver = checkup.driver_version(); !driver.empty())
    text += "; driver " + diagnose::to_text(driver);
  if (!checkup.seen.grant.source.empty()) text += "; inside " + checkup.seen.grant.source;
  return wrap("", text + ".");
}

}  // namespace

std::string wrap(std::string_view label, std::string_view text) {
  constexpr std::size_t kWidth = 80;
  const std::string indent(label.size(), ' ');
  std::string wrapped;
  std::string line(label);
  const auto end_line = [&] { wrapped += sys::printable(std::exchange(line, indent)) + "\n"; };
  for (const auto paragraph : sys::lines_in(text)) {
    if (paragraph.starts_with(' ')) {
      line += paragraph;
      end_line();
      continue;
    }
    for (const auto word : sys::words(paragraph)) {
      if (line.size() > indent.size() && line.size() + 1 + word.size() > kWidth) end_line();
      if (line.size() > indent.size()) line += ' ';
      line += sys::printable(word);
    }
    end_line();
  }
  return wrapped;
}

std::string findings_text(const std::vector<diagnose::Finding>& findings, Notes notes) {
  std::string text;
  for (const auto& [id, sighting] : findings) {
    const bool is_note = sighting.severity == Severity::note;
    const std::string heading =
        wrap(format("{}: ", name_of(sighting.severity)), format("{} [{}]", sighting.summary, id));
    text += paint(heading, is_note ? Colour::none : Colour::yellow);
    for (const auto& line : sighting.evidence) text += wrap("  seen:  ", line);
    if (!is_note || notes == Notes::full)
      text += wrap("  you:   ", sighting.user) + wrap("  admin: ", sighting.admin);
    text += "\n";
  }
  return text;
}

Json findings_list(const std::vector<diagnose::Finding>& findings) {
  Json list = Json::array();
  for (const auto& [id, sighting] : findings) {
    list.push_back({{"id", id},
                    {"severity", name_of(sighting.severity)},
                    {"summary", sighting.summary},
                    {"evidence", sighting.evidence},
                    {"fix", {{"user", sighting.user}, {"admin", sighting.admin}}}});
  }
  return list;
}

std::string findings_json(const std::vector<diagnose::Finding>& findings) {
  return to_text({{"schema", kSchema}, {"findings", findings_list(findings)}});
}

std::string doctor_text(const state::Checkup& checkup, const std::vector<diagnose::Finding>& findings) {
  const std::size_t errors = diagnose::count(findings, Severity::error);
  const std::size_t warnings = diagnose::count(findings, Severity::warning);
  std::string verdict = "Nothing is wrong.";
  if (errors + warnings > 0)
    verdict = format("{} and {}.", sys::counted(errors, "error"), sys::counted(warnings, "warning"));
  if (!findings.empty()) verdict += " `gpuden explain ID` tells more.";
  return describe_host(checkup) + "\n" + findings_text(findings, Notes::brief) + verdict + "\n";
}

std::string bug_report(const state::Checkup& checkup, const diagnose::Finding& self_test,
                       std::string_view version) {
  const state::Observation& seen = checkup.seen;
  utsname system{};
  uname(&system);
  const std::string driver = diagnose::to_text(checkup.driver_version());
  std::string text = format("For a bug report:\n```\ngpuden {}, Linux {} on {}, NVIDIA driver {}\n", version,
                            system.release, system.machine, driver.empty() ? "unknown" : driver);
  text += format("as {}, {} a container, {} a job\n", seen.user() == 0 ? "root" : "an ordinary user",
                 seen.host.hides_processes ? "inside" : "outside",
                 seen.grant.source.empty() ? "outside" : "inside");
  for (const auto& line : self_test.sighting.evidence) text += sys::printable(line) + "\n";
  return text + self_test.sighting.summary + "\n```\n";
}

std::string fault_page(const diagnose::Fault& fault) {
  std::string page = format("## {}\n\n", fault.id);
  page += wrap("- What: ", format("{}.", fault.title));
  page += wrap("- Proof: ", fault.proof);
  page += wrap("- You: ", fault.user);
  page += wrap("- Admin: ", fault.admin);
  constexpr std::size_t kMostExamples = 3;
  Strings phrases;
  for (const auto& rule : diagnose::rules().rules) {
    const bool is_shown = rule.meaning.fault == fault.id && !rule.example.empty() &&
                          rule.meaning.weight != diagnose::Weight::hint;
    if (is_shown && phrases.size() < kMostExamples) phrases.push_back(format("`{}`", rule.example));
  }
  if (!phrases.empty()) page += wrap("- Logs: ", sys::join(phrases, ", ") + ", and the like.");
  return page;
}

}  // namespace gpuden::render
