#include "render/explanation.hpp"

#include "render/findings.hpp"
#include "render/json.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

using diagnose::Message;

// Nothing if the log does not tell.
std::optional<bool> is_own_bug(const Message& error) {
  return error.meaning.kind == diagnose::Meaning::Kind::own_bug ? std::optional(true) : std::nullopt;
}

std::string describe_first_error(const Message& error) {
  std::string text = format("Its first error is on line {}:\n  {}\n", error.number, error.line);
  const std::string_view gloss = error.gloss.empty() ? error.meaning.gloss : error.gloss;
  if (!sys::contains_ignoring_case(error.line, gloss)) text += wrap("  ", format("({})", gloss));
  if (is_own_bug(error)) return text + "That looks like the job's own bug, and not the machine's.\n";
  return text + "The log does not tell whether that is the job's own bug.\n";
}

std::string list_verdicts(std::string_view label, const std::vector<std::string_view>& ids) {
  return ids.empty() ? "" : wrap(label, sys::join({ids.begin(), ids.end()}, ", "));
}

}  // namespace

std::string explanation_text(const diagnose::Explanation& explanation) {
  std::string text = findings_text(explanation.findings, Notes::full);
  if (!explanation.confirmed.empty() || !explanation.ruled_out.empty()) {
    text += "If the job ran on this host, and nothing has changed since:\n";
    text += list_verdicts("  confirmed:  ", explanation.confirmed);
    text += list_verdicts("  ruled out:  ", explanation.ruled_out);
    text += list_verdicts("  still open: ", explanation.unsettled);
  }
  if (explanation.names_a_cause()) return text;
  text += "This log shows no known set-up fault. `gpuden doctor` checks the machine.\n";
  return explanation.first_error ? text + describe_first_error(*explanation.first_error) : text;
}

std::string explanation_json(const diagnose::Explanation& explanation) {
  Json first_error;
  if (const auto& error = explanation.first_error)
    first_error = {{"line", error->number}, {"text", error->line}, {"own_bug", or_null(is_own_bug(*error))}};
  return to_text({{"schema", kSchema},
                  {"findings", findings_list(explanation.findings)},
                  {"confirmed", explanation.confirmed},
                  {"ruled_out", explanation.ruled_out},
                  {"first_error", first_error}});
}

}  // namespace gpuden::render
