#include "render/narrator.hpp"

#include "render/phrases.hpp"
#include "render/status.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {

std::string Narrator::tell(const state::HostState& state, std::size_t width) {
  std::map<std::string, bool> is_running;
  for (const state::Job& job : state.jobs) {
    if (job.info.id.empty()) return "";  // a lease is changing hands
    is_running[job.info.note] = job.is_running();
  }
  std::string news;
  for (const auto& [note, was_running] : is_running_) {
    if (was_running && !is_running.contains(note)) news += format("'{}' has ended.\n", note);
  }
  for (const state::Job& job : state.jobs) {
    const std::string& note = job.info.note;
    if (is_running_.contains(note) && is_running_[note] == job.is_running()) continue;
    if (job.prospect) {
      news +=
          format("'{}' needs {} and waits its turn.\n", note, sys::counted(job.prospect->gpu_count, "GPU"));
    } else {
      news += format("'{}' starts on {}.\n", note, name_gpus(job.gpus));
    }
  }
  is_running_ = is_running;
  if (news.empty()) return "";
  return format("\n{}\n{}\n{}", std::string(72, '-'), paint(news, Colour::yellow), status_text(state, width));
}

}  // namespace gpuden::render
