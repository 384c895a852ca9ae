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

std::string draw_load(const host::Gpu& gpu, std::size_t width) {
  const auto load = gpu.usage.load_percent;
  if (!load) return "-";
  return format("{} {:3}%", draw_bar(*load / 100.0, width), *load);
}

std::string draw_memory(const host::Gpu& gpu, std::size_t width) {
  const config::Bytes total = gpu.memory.value_or(0);
  if (total == 0 || !gpu.usage.memory) return "-";
  const double filled = static_cast<double>(*gpu.usage.memory) / static_cast<double>(total);
  return format("{} {:>4}", draw_bar(filled, width), config::format_size(*gpu.usage.memory));
}

}  // namespace

void WatchScreen::add_sample(const host::Host& host) {
  for (const auto& gpu : host.gpus) {
    auto& loads = loads_.try_emplace(gpu.key(), kSamples).first->second;
    loads.pop_front();
    loads.emplace_back();
    if (gpu.usage.load_percent) loads.back() = *gpu.usage.load_percent / 100.0;
  }
}

std::string WatchScreen::gpu_table(const state::HostState& state, std::size_t width) const {
  if (state.host.gpus.empty()) return "No usable GPU on this machine.\n";
  const std::size_t bar = std::clamp<std::size_t>(width / 10, 7, 22) - 2;
  const auto past =
      static_cast<std::ptrdiff_t>(std::clamp<std::size_t>(width * 2 / 5, 32, 24 + kSamples) - 24);
  std::vector<Row> rows;
  for (const auto& gpu : state.host.gpus) {
    const auto& loads = loads_.at(gpu.key());
    rows.push_back(
        {{std::to_string(config::number(gpu.index)), gpu.short_name(), draw_load(gpu, bar),
          draw_memory(gpu, bar), draw_timeline({loads.end() - past, loads.end()}), describe_gpu(state, gpu)},
         colour_of(state.status(gpu).state)});
  }
  return render_table({{"GPU", 3, true}, {"MODEL", width / 7}, {"LOAD"}, {"MEMORY"}, {"HISTORY"}, {"HOLDER"}},
                      rows, width);
}

std::string WatchScreen::draw(const state::HostState& state, const std::vector<std::string>& unknowns,
                              sys::TerminalSize size) const {
  std::set<host::GpuIndex> recently_busy;
  for (const auto& gpu : state.host.gpus) {
    const auto& loads = loads_.at(gpu.key());
    if (std::any_of(loads.begin(), loads.end(), [](auto load) { return load > 0.0; }))
      recently_busy.insert(gpu.index);
  }
  const std::size_t width = size.columns;
  std::string text =
      fit(format("{}, every {}; q quits", state.host.name, config::format_duration(kPeriod)), width);
  text += "\n\n" + gpu_table(state, width);
  for (const auto& line : unknowns) text += paint(fit(line, width), Colour::dim) + "\n";
  text += remarks(state, width, recently_busy) + "\n" + job_table(state, width);
  return fill_screen(text, size);
}

std::string fill_screen(std::string_view text, sys::TerminalSize size) {
  const auto lines = sys::split(sys::trim(text), '\n');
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
