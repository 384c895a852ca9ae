#include "history/reading.hpp"

#include <set>
#include <tuple>

#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::history {

Reading read_history(const std::vector<std::string>& files, double since) {
  constexpr std::size_t kMostEntries = 2'000'000;
  Reading reading;
  std::set<std::tuple<std::string, std::string, double>> seen;
  const auto read_line = [&](std::string_view line) {
    const bool is_journals_own = line.starts_with("-- ");
    if (is_journals_own || sys::trim(line).empty()) return;
    auto entry = parse_line(line);
    if (!entry) ++reading.skipped;
    if (!entry || entry->started + entry->ran < since) return;
    const bool is_new = seen.emplace(entry->host, entry->id, entry->started).second;
    if (seen.size() > kMostEntries)
      throw sys::Error("there are more jobs than the limit of two million", "ask for fewer --days");
    if (is_new) reading.entries.push_back(std::move(*entry));
  };
  for (const auto& path : files) sys::for_each_line(sys::open_input(path).get(), path, read_line);
  return reading;
}

}  // namespace gpuden::history
