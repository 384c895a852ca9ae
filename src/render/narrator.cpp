#include "render/narrator.hpp"

#include "render/phrases.hpp"
#include "render/status.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

std::string Narrator::tell(const HostStatus& host, std::size_t width) {
  std::map<std::string, bool> is_running;
  for (const JobStatus& job : host.jobs) {
    if (job.id.empty()) return "";  // a lease is changing hands
    is_running[job.note] = job.is_running();
  }
  std::string news;
  for (const auto& [note, was_running] : is_running_) {
    if (was_running && !is_running.contains(note)) news += format("'{}' has ended.\n", note);
  }
  for (const JobStatus& job : host.jobs) {
    const std::string& note = job.note;
    if (is_running_.contains(note) && is_running_[note] == job.is_running()) continue;
    if (job.wants) {
      news += format("'{}' needs {} and waits its turn.\n", note, sys::counted(job.wants->gpus, "GPU"));
    } else {
      news += format("'{}' starts on {}.\n", note, name_gpus(job.gpus));
    }
  }
  is_running_ = is_running;
  if (news.empty()) return "";
  return format("\n{}\n{}\n{}", std::string(72, '-'), paint(news, Colour::yellow), status_text(host, width));
}

}  // namespace gpuden::render
