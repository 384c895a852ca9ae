#include "cli/findings.hpp"

#include <array>

#include "cli/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::cli {
namespace {

const char* name_of(diagnose::Severity severity) {
  return std::array{"error", "warning", "note"}.at(static_cast<std::size_t>(severity));
}

}  // namespace

std::string wrap(std::string_view label, std::string_view text) {
  const std::string indent(label.size(), ' ');
  std::string wrapped;
  std::string line(label);
  for (const auto paragraph : sys::split(text, '\n')) {
    if (paragraph.starts_with(' ')) line += paragraph;
    for (const auto word :
         paragraph.starts_with(' ') ? std::vector<std::string_view>{} : sys::words(paragraph)) {
      if (line.size() > indent.size() && line.size() + 1 + word.size() > 80)
        wrapped += std::exchange(line, indent) + "\n";
      line += (line.size() > indent.size() ? " " : "") + sys::printable(word);
    }
    wrapped += sys::printable(std::exchange(line, indent)) + "\n";
  }
  return wrapped;
}

void print_findings(const std::vector<diagnose::Finding>& findings, bool json, bool brief_notes) {
  Json list = Json::array();
  std::string text;
  for (const auto& [id, sighting] : findings) {
    list.push_back({{"id", id},
                    {"severity", name_of(sighting.severity)},
                    {"summary", sighting.summary},
                    {"evidence", sighting.evidence},
                    {"fix", {{"user", sighting.user}, {"admin", sighting.admin}}}});
    const bool is_note = sighting.severity == diagnose::Severity::note;
    text += paint(wrap(format("{}: ", name_of(sighting.severity)), format("{} [{}]", sighting.summary, id)),
                  is_note ? Colour::none : Colour::yellow);
    for (const auto& line : sighting.evidence) text += wrap("  seen:  ", line);
    if (!is_note || !brief_notes)
      text += wrap("  you:   ", sighting.user) + wrap("  admin: ", sighting.admin);
    text += "\n";
  }
  if (json) return print_json({{"schema", 1}, {"findings", list}});
  print(text);
}

}  // namespace gpuden::cli
