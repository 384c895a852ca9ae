#include "config/listed_commands.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>
#include <utility>

#include "sys/error.hpp"
#include "sys/format.hpp"
#include "sys/text.hpp"

namespace gpuden::config {
namespace {

constexpr std::size_t kFieldsBeforeText = 6;

std::string pack_flags(const ListedCommand& command) {
  std::string flags;
  if (command.is_chore) flags += 'c';
  if (command.awaits_earlier) flags += 'a';
  if (command.holds_up_later) flags += 'h';
  if (command.failure_ends_sweep) flags += 'e';
  if (command.may_end_script) flags += 'x';
  if (command.is_loop) flags += 'l';
  if (command.needs_earlier_success) flags += 's';
  if (command.pause > 0) flags += format("p{}", command.pause);
  return flags;
}

// The count, and then the preferred ones.
std::string pack_wish(const std::optional<GpuWish>& wish) {
  if (!wish) return "";
  std::string text = std::to_string(wish->count);
  for (const GpuIndex gpu : wish->preferred) text += format(",{}", number(gpu));
  return text;
}

std::optional<GpuWish> unpack_wish(std::string_view text) {
  std::optional<GpuWish> wish;
  for (const auto part : sys::split(text, ',')) {
    const int value = sys::to_number<int>(part).value_or(0);
    if (wish) {
      wish->preferred.push_back(GpuIndex{value});
    } else {
      wish = GpuWish{.count = value};
    }
  }
  return wish;
}

ListedCommand unpack_command(std::string_view record) {
  const auto fields = sys::split(record, ' ');
  if (fields.size() <= kFieldsBeforeText) throw sys::Error(kDamagedList);
  const std::string_view flags = fields[3];
  return {.line = sys::to_number<std::size_t>(fields[0]).value_or(0),
          .text = std::string(record.substr(fields[kFieldsBeforeText].data() - record.data())),
          .key = std::string(fields[1]),
          .setup_size = sys::to_number<std::size_t>(fields[2]).value_or(0),
          .gpus = unpack_wish(fields[4]),
          .highest_device = sys::to_number<int>(fields[5]),
          .is_chore = sys::contains(flags, 'c'),
          .awaits_earlier = sys::contains(flags, 'a'),
          .holds_up_later = sys::contains(flags, 'h'),
          .failure_ends_sweep = sys::contains(flags, 'e'),
          .may_end_script = sys::contains(flags, 'x'),
          .is_loop = sys::contains(flags, 'l'),
          .needs_earlier_success = sys::contains(flags, 's'),
          .pause = sys::to_number<int>(flags.substr(flags.find('p') + 1)).value_or(0)};
}

}  // namespace

std::string ListedCommand::program() const {
  for (const auto word : sys::words(text)) {
    if (word == kInPlaceOfMask || word == "nohup") continue;
    // After a quote, the next word may still be part of a variable's value, which must not be published.
    if (word.find_first_of("'\"$`\\") != std::string_view::npos) break;
    if (!sys::contains(word, '='))
      return std::string(sys::base_name(word.substr(0, word.find_first_of(";&|<>"))));
  }
  return "sh";
}

CommandList CommandList::unpack(std::string text) {
  CommandList list;
  const std::size_t end = text.rfind('\0') + 1;
  list.setup_ = text.substr(end);
  text.resize(end);
  list.records_ = std::move(text);

  // What is left of a record that was cut would pass for set-up.
  if (!list.setup_.empty() && !list.setup_.ends_with('\n')) throw sys::Error(kDamagedList);
  list.for_each([&](const ListedCommand& command) {
    constexpr std::size_t kShortestKey = 18;
    const bool has_its_setup = command.setup_size <= list.setup_.size();
    if (command.line == 0 || command.key.size() < kShortestKey || !has_its_setup)
      throw sys::Error(kDamagedList);
    ++list.size_;
  });
  return list;
}

void CommandList::add(const ListedCommand& command) {
  const std::string device = command.highest_device ? std::to_string(*command.highest_device) : "";
  records_ += format("{} {} {} {} {} {} {}", command.line, command.key, command.setup_size,
                     pack_flags(command), pack_wish(command.gpus), device, command.text);
  records_ += '\0';
  ++size_;
}

std::optional<ListedCommand> CommandList::read(std::size_t& position) const {
  if (position >= records_.size()) return std::nullopt;
  const std::string_view record = records_.c_str() + position;
  position += record.size() + 1;
  return unpack_command(record);
}

void CommandList::for_each(const std::function<void(const ListedCommand&)>& visit) const {
  std::size_t position = 0;
  while (const auto command = read(position)) visit(*command);
}

CommandList CommandList::only(const std::function<bool(const ListedCommand&)>& is_kept) const {
  CommandList kept;
  kept.setup_ = setup_;
  kept.records_.reserve(records_.size() + size_);
  bool awaits_earlier = false;
  bool needs_success = false;
  for_each([&](ListedCommand command) {
    awaits_earlier = awaits_earlier || command.awaits_earlier;
    needs_success = needs_success || command.needs_earlier_success;
    if (!is_kept(command)) return;
    command.awaits_earlier = std::exchange(awaits_earlier, false);
    command.needs_earlier_success = std::exchange(needs_success, false);
    kept.add(command);
  });
  return kept;
}

void CommandList::keep_from_children() const {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = const_cast<char*>(records_.data());
  std::size_t size = records_.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size - size % page, MADV_DONTFORK);
}

}  // namespace gpuden::config
