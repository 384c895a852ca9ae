#include "diagnose/explanation.hpp"

#include <deque>

#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::diagnose {
namespace {

std::vector<std::string_view> rivals_of(const Message& message) {
  const auto found = rules().rivals.find(message.meaning.fault);
  const bool is_ambiguous = message.meaning.weight <= Weight::general && found != rules().rivals.end();
  return is_ambiguous ? found->second : std::vector<std::string_view>();
}

Finding to_finding(const Message& message, bool is_first) {
  const Fault& fault = *find_fault(message.meaning.fault);
  Sighting sighting{is_first ? Severity::error : Severity::warning, "", {message.line}};
  if (message.meaning.weight == Weight::hint) sighting.severity = Severity::note;
  if (const auto rivals = rivals_of(message); !rivals.empty()) {
    sighting.evidence.push_back(
        format("This message can also mean {}. `gpuden doctor` in the same job tells which; for this one: {}",
               sys::join({rivals.begin(), rivals.end()}, " or "), fault.proof));
  }
  if (!message.gloss.empty()) sighting.evidence.push_back(message.gloss);
  return make_finding(fault, std::move(sighting));
}

class Examiner {
 public:
  Examiner(Scene scene, Explanation& explanation) : scene_(std::move(scene)), explanation_(explanation) {}

  // Each fault is checked once, for the first message that suggests it.
  const Verdict& verdict_on(std::string_view id, const Message& message) {
    if (const auto known = verdicts_.find(id); known != verdicts_.end()) return known->second;
    const Fault& fault = *find_fault(id);
    scene_.clue = message.line;
    Verdict verdict;
    // A host without a GPU is not the job's, and can clear nothing.
    bool can_clear =
        fault.silence == Silence::clears && (!scene_.host.gpus.empty() || scene_.host.driver_problem);
    try {
      if (fault.check != nullptr) verdict = fault.check(scene_);
    } catch (const sys::Error&) {
      can_clear = false;
    }
    // Without a driver or its NVML, most checks have nothing to go by.
    const bool is_about_loading =
        id == "driver-not-loaded" || id == "nouveau-bound" || id == "secure-boot-module-rejected";
    if ((scene_.host.driver_problem || scene_.host.usage_problem) && !is_about_loading) can_clear = false;
    auto& unconfirmed = can_clear ? explanation_.ruled_out : explanation_.unsettled;
    (verdict ? explanation_.confirmed : unconfirmed).push_back(fault.id);
    return verdicts_.emplace(id, std::move(verdict)).first->second;
  }

 private:
  Scene scene_;
  Explanation& explanation_;
  std::map<std::string_view, Verdict> verdicts_;
};

void add_hosts_evidence(Sighting& sighting, const Sighting& on_host) {
  for (const std::string& line : on_host.evidence) sighting.evidence.push_back("on this host: " + line);
}

void put_first(std::vector<Finding>& findings, Finding finding) {
  std::erase_if(findings, [&](const Finding& other) { return other.id == finding.id; });
  findings.front().sighting.severity = Severity::warning;
  findings.insert(findings.begin(), std::move(finding));
}

bool sounds_like_error(std::string_view line) {
  constexpr std::string_view kSigns =
      "error,exception,fatal,fail,panic,abort,assert,cannot ,can't ,could not ,unable to ,"
      "not found,no such ,does not exist,denied,invalid,missing,unknown ,unrecognized,unbound ,bad ,wrong "
      ",usage:";
  const auto is_in_line = [&](std::string_view sign) { return sys::contains_ignoring_case(line, sign); };
  return std::ranges::any_of(sys::split(kSigns, ','), is_in_line);
}

}  // namespace

Explanation explain(const LogReading& reading) {
  Explanation explanation;
  for (const Message& message : reading.faults)
    explanation.findings.push_back(to_finding(message, explanation.findings.empty()));
  if (!explanation.names_a_cause()) explanation.first_error = reading.first_error;
  return explanation;
}

Explanation explain(const LogReading& reading, Scene scene) {
  Explanation explanation = explain(reading);
  Examiner examiner(std::move(scene), explanation);
  for (std::size_t i = 0; i < reading.faults.size(); ++i) {
    const Message& message = reading.faults[i];
    if (const Verdict& verdict = examiner.verdict_on(message.meaning.fault, message))
      add_hosts_evidence(explanation.findings[i].sighting, *verdict);
  }
  if (!explanation.names_a_cause()) return explanation;

  const Message& first = reading.faults.front();
  bool is_settled = examiner.verdict_on(first.meaning.fault, first).has_value();
  std::vector<std::string_view> rivals = rivals_of(first);
  // A driver may be missing for one of several reasons, which the host alone can tell apart.
  if (sys::contains(rivals, "driver-not-loaded")) {
    for (const auto reason : rules().rivals.at("driver-not-loaded")) rivals.push_back(reason);
  }
  for (const auto rival : rivals) {
    const Verdict& verdict = examiner.verdict_on(rival, first);
    if (is_settled || !verdict || verdict->severity != Severity::error) continue;
    Sighting sighting = *verdict;
    sighting.evidence = {first.line};
    add_hosts_evidence(sighting, *verdict);
    put_first(explanation.findings, make_finding(*find_fault(rival), std::move(sighting)));
    is_settled = true;
  }
  return explanation;
}

std::optional<std::string> summarise_job(int log) {
  constexpr std::size_t kLongestQuote = 120;
  constexpr std::size_t kLastLines = 64;
  std::deque<std::string> last;
  const LogReading reading = read_log(log, [&](std::string_view line) {
    if (line.starts_with("gpuden: ")) return false;
    if (const auto text = sys::trim(line); !text.empty())
      last.emplace_front(text.substr(0, kLongestQuote + 1));
    if (last.size() > kLastLines) last.pop_back();
    return true;
  });
  const Explanation explanation = explain(reading);
  if (explanation.names_a_cause())
    return format("{} [{}]", explanation.findings[0].sighting.summary, explanation.findings[0].id);

  const auto quote = [](const std::string& line) {
    return line.size() <= kLongestQuote ? line : sys::printable(line.substr(0, kLongestQuote)) + "...";
  };
  if (const auto error = std::ranges::find_if(last, sounds_like_error); error != last.end())
    return quote(*error);
  if (reading.first_error && reading.first_error->meaning.weight > Weight::vague)
    return quote(reading.first_error->line);
  return std::nullopt;
}

}  // namespace gpuden::diagnose
