#include "state/lab.hpp"

#include "config/units.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::state {
namespace {

constexpr sys::Duration kPatience = 10s;
constexpr std::size_t kLongestAnswer = 8 << 20;

// It reads the same in every login shell. Without a terminal, most leave ~/.local/bin out of PATH.
constexpr const char* kQuestion = R"(sh -c 'PATH="$PATH:$HOME/.local/bin" exec gpuden status --json')";

Strings command_for(const std::string& host) {
  if (host == sys::host_name()) return {"/proc/self/exe", "status", "--json"};
  // No prompt, nothing of ours is forwarded to the host, and what the user has set up for logins is left out.
  // An ssh that is too old for one of the last three has no such setting either.
  return {"ssh",
          "-Tax",
          "-oBatchMode=yes",
          "-oClearAllForwardings=yes",
          "-oPermitLocalCommand=no",
          "-oIgnoreUnknown=*",
          "-oRemoteCommand=none",
          "-oSessionType=default",
          "-oForkAfterAuthentication=no",
          "--",
          host,
          kQuestion};
}

// gpuden's own complaint, or else the last line, since banners come first.
std::string find_complaint(const sys::Errand::Result& result) {
  const auto lines = sys::lines_in(sys::trim(result.errors));
  if (lines.empty()) return format("exit code {}", result.exit_code);
  const auto own = std::ranges::find_if(lines, [](auto line) { return line.starts_with("gpuden: "); });
  constexpr std::size_t kLongest = 200;
  return sys::printable(sys::trim(own != lines.end() ? *own : lines.back()).substr(0, kLongest));
}

HostReport judge(const std::string& host, const sys::Errand::Result& result) {
  using enum sys::Errand::End;
  if (result.end == timed_out) return {host, "no answer within " + config::format_duration(kPatience)};
  if (result.end == said_too_much) return {host, "its answer is too long"};
  if (result.exit_code == 0) return read_host_report(host, result.output);
  const bool lacks_gpuden = result.exit_code == 127 && !result.errors.starts_with("cannot run ssh");
  return {host, lacks_gpuden ? "gpuden is not on the PATH that ssh gets there" : find_complaint(result)};
}

}  // namespace

Lab::Lab(const Strings& hosts) : questions_(hosts.size()) {
  for (const std::string& host : hosts) reports_.push_back({host, "no answer yet"});
}

void Lab::ask() {
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    if (!questions_[i])
      questions_[i].emplace(command_for(reports_[i].host), sys::from_now(kPatience), kLongestAnswer);
  }
}

void Lab::add_to(sys::Poll& poll) const {
  for (const auto& question : questions_) {
    if (question) question->add_to(poll);
  }
}

bool Lab::advance() {
  for (std::size_t i = 0; i < reports_.size(); ++i) {
    const auto result = questions_[i] ? questions_[i]->advance() : std::nullopt;
    if (!result) continue;
    reports_[i] = judge(reports_[i].host, *result);
    questions_[i].reset();
  }
  return std::ranges::none_of(questions_, [](const auto& each) { return each.has_value(); });
}

std::vector<HostReport> ask_hosts(const Strings& hosts) {
  Lab lab(hosts);
  lab.ask();
  while (!lab.advance()) {
    sys::Poll poll;
    lab.add_to(poll);
    poll.sleep();
  }
  return lab.reports();
}

}  // namespace gpuden::state
