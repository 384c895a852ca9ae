#include "ledger/board.hpp"

#include <map>

#include "ledger/socket.hpp"
#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

// A part is named "job/ID/STATE/NUMBER/COUNT/TEXT".
constexpr std::size_t kPartSize = kLongestName - std::string_view("job/12345678/w/98/99/").size();
constexpr std::size_t kMostParts = 99;

struct Parts {
  std::string listener;
  std::size_t count = 0;
  std::map<std::size_t, std::string> texts;

  [[nodiscard]] bool whole() const { return count > 0 && !texts.empty() && texts.size() >= count; }
};

// By "ID/STATE".
using Board = std::map<std::string, Parts>;

void add_part(Board& board, std::string_view name) {
  const auto fields = sys::split(name, '/');
  if (fields.size() < 6 || fields[0] != "job" || !is_job_id(fields[1])) return;
  const auto number = sys::to_number<std::size_t>(fields[3]);
  const auto count = sys::to_number<std::size_t>(fields[4]);
  if ((fields[2] != "w" && fields[2] != "r") || !number || !count || *number >= *count || *count > kMostParts)
    return;
  Parts& parts = board[std::string(name.substr(4, 10))];
  const bool fresh = parts.texts.emplace(*number, name.substr(fields[5].data() - name.data())).second;
  if (*number == 0 && fresh) {
    parts.listener = name;
    parts.count = *count;
  }
}

}  // namespace

std::vector<sys::Fd> post(const Record& record) {
  const std::string text = encode(record);
  const std::size_t count = (text.size() + kPartSize - 1) / kPartSize;
  if (count > kMostParts) throw sys::Error("the job's record is too long for the ledger");
  std::vector<sys::Fd> parts(count);
  // The listener comes last, so that whoever finds it can find the rest.
  for (std::size_t number = count; number-- > 0;) {
    parts[number] = bind_name(format("job/{}/{}/{}/{}/{}", record.id, record.running ? 'r' : 'w', number,
                                     count, text.substr(number * kPartSize, kPartSize)));
    if (!parts[number])
      throw sys::Error(format("the job id {} is taken", record.id), "run the command again");
  }
  listen_on(parts[0].get());
  return parts;
}

void for_each_posted(const std::function<void(Posted)>& visit, const NameSource& list_names) {
  Board board;
  const auto torn = [](const auto& entry) { return entry.second.count > 0 && !entry.second.whole(); };
  for (int reading = 0; reading == 0 || (reading < 2 && std::any_of(board.begin(), board.end(), torn));
       ++reading) {
    list_names([&](std::string_view name) { add_part(board, name); });
  }
  for (auto& [key, parts] : board) {
    if (!parts.whole()) continue;
    std::string text;
    for (const auto& [number, part] : parts.texts) text += number < parts.count ? part : "";
    Posted posted{.record = decode(text), .name = std::move(parts.listener)};
    posted.record.id = key.substr(0, 8);
    posted.record.running = key.ends_with('r');
    visit(std::move(posted));
  }
}

}  // namespace gpuden::ledger
