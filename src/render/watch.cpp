#include "render/watch.hpp"

#include "render/chart.hpp"
#include "render/phrases.hpp"
#include "render/status.hpp"
#include "render/table.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::render {
namespace {

constexpr std::size_t kSamples = 60;

std::string draw_load(const GpuStatus& gpu, std::size_t width) {
  const auto load = gpu.load_percent;
  if (!load) return "-";
  return format("{} {:3}%", draw_bar(*load / 100.0, width), *load);
}

std::string draw_memory(const GpuStatus& gpu, std::size_t width) {
  const config::Bytes total = gpu.memory_total_bytes.value_or(0);
  if (total == 0 || !gpu.memory_used_bytes) return "-";
  const double filled = static_cast<double>(*gpu.memory_used_bytes) / static_cast<double>(total);
  return format("{} {:>4}", draw_bar(filled, width), config::format_size(*gpu.memory_used_bytes));
}

}  // namespace

void WatchScreen::add_sample(const HostStatus& host) {
  for (const auto& gpu : host.gpus) {
    auto& loads = loads_.try_emplace(gpu.index, kSamples).first->second;
    loads.pop_front();
    loads.emplace_back();
    if (gpu.load_percent) loads.back() = *gpu.load_percent / 100.0;
  }
}

std::string WatchScreen::gpu_table(const HostStatus& host, std::size_t width) const {
  if (host.gpus.empty()) return "No usable GPU on this machine.\n";
  const std::size_t bar = std::clamp<std::size_t>(width / 10, 7, 22) - 2;
  const auto past =
      static_cast<std::ptrdiff_t>(std::clamp<std::size_t>(width * 2 / 5, 32, 24 + kSamples) - 24);
  std::vector<Row> rows;
  for (const auto& gpu : host.gpus) {
    const auto& loads = loads_.at(gpu.index);
    rows.push_back({{index_of(gpu), model_of(gpu), draw_load(gpu, bar), draw_memory(gpu, bar),
                     draw_timeline({loads.end() - past, loads.end()}), describe_gpu(host, gpu)},
                    colour_of(gpu.state)});
  }
  return render_table({{"GPU", 3, true}, {"MODEL", width / 7}, {"LOAD"}, {"MEMORY"}, {"HISTORY"}, {"HOLDER"}},
                      rows, width);
}

std::string WatchScreen::draw(const HostStatus& host, const Strings& unknowns, sys::TerminalSize size) const {
  std::vector<host::GpuIndex> recently_busy;
  for (const auto& gpu : host.gpus) {
    const auto& loads = loads_.at(gpu.index);
    const bool had_load = std::ranges::any_of(loads, [](auto load) { return load > 0.0; });
    if (had_load && gpu.index) recently_busy.push_back(*gpu.index);
  }
  const std::size_t width = size.columns;
  std::string text = fit(format("{}, every {}; q quits", host.host, config::format_duration(kPeriod)), width);
  text += "\n\n" + gpu_table(host, width);
  for (const auto& line : unknowns) text += paint(fit(line, width), Colour::dim) + "\n";
  text += remarks(host, width, recently_busy) + "\n" + job_table(host, width);
  return fill_screen(text, size);
}

std::string fill_screen(std::string_view text, sys::TerminalSize size) {
  const auto lines = sys::lines_in(sys::trim(text));
  std::string frame = "\x1b[H";
  for (std::size_t row = 0; row < size.rows; ++row) {
    frame += row > 0 ? "\n\x1b[K" : "\x1b[K";
    const bool is_cut = row + 1 == size.rows && lines.size() > size.rows;
    if (is_cut) {
      frame += fit(format("... and {} more lines", lines.size() - row), size.columns);
    } else if (row < lines.size()) {
      frame += lines[row];
    }
  }
  return frame;
}

}  // namespace gpuden::render
