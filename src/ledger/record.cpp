#include "ledger/record.hpp"

#include <unistd.h>

#include <tuple>

#include "ledger/names.hpp"
#include "sys/format.hpp"
#include "sys/ranges.hpp"
#include "sys/text.hpp"

namespace gpuden::ledger {
namespace {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool plain = byte > ' ' && byte < 0x7f && letter != '%' && letter != ';' && letter != '@';
    escaped += plain ? std::string(1, letter) : format("%{:02x}", byte);
  }
  return escaped;
}

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto byte =
        text[0] == '%' && text.size() >= 3 ? sys::to_number<unsigned>(text.substr(1, 2), 16) : std::nullopt;
    plain += byte ? static_cast<char>(*byte) : text[0];
    text.remove_prefix(byte ? 3 : 1);
  }
  return sys::printable(plain);
}

// Bounded, so that two can be added.
sys::Duration read_span(std::string_view text) {
  return sys::Duration(
      std::clamp<std::int64_t>(sys::to_number<std::int64_t>(text).value_or(0), 0, std::int64_t{1} << 61));
}

std::vector<std::string> read_list(std::string_view text) {
  const auto parts = sys::split(text, ',');
  return {parts.begin(), parts.end()};
}

int read_count(std::string_view text) { return sys::to_number<std::uint16_t>(text).value_or(0); }

void read_field(Record& record, std::string_view key, const std::string& value) {
  if (key == "t") record.since = sys::Time(read_span(value));
  if (key == "s") record.gpu_scope = value;
  if (key == "z") record.cpu_scope = value;
  if (key == "c") record.cpus = sys::parse_ranges(value).value_or(std::vector<int>{});
  if (key == "G") record.gpu_count = read_count(value);
  if (key == "C") record.cpu_count = read_count(value);
  if (key == "T") record.threads = read_count(value);
  if (key == "j") record.batch_key = value;
  if (key == "p") record.program = value.substr(0, 64);
  if (key == "n") record.note = value;
  if (key == "g") record.gpus = read_list(value);
  if (key == "r") record.borrowed = read_list(value);
  if (key == "m") record.share = sys::to_number<std::uint32_t>(value).value_or(0) * config::kMiB;
  if (key == "R") record.reserved_for = read_span(value);
  if (key == "U") record.limited_user = sys::to_number<uid_t>(value);
}

}  // namespace

std::string new_job_id() {
  return sys::fingerprint(format("{} {}", getpid(), sys::Clock::now().time_since_epoch().count())).substr(8);
}

bool is_job_id(std::string_view text) {
  return text.size() == 8 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string key_of(const Record& record, const std::string& gpu) {
  const auto& keys = record.borrowed;
  const auto found =
      std::find_if(keys.begin(), keys.end(), [&](const std::string& key) { return gpu_of(key) == gpu; });
  return found == keys.end() ? gpu : *found;
}

bool comes_before(const Record& left, const Record& right) {
  return std::tie(left.since, left.id) < std::tie(right.since, right.id);
}

std::string encode(const Record& record) {
  std::string text;
  const auto add = [&](char key, std::string_view value) {
    if (!value.empty()) text += format("{}={};", key, escape(value));
  };
  const auto add_count = [&](char key, int count) { add(key, count > 0 ? std::to_string(count) : ""); };
  add('t', std::to_string(record.since.time_since_epoch().count()));
  add('s', record.gpu_scope);
  add('z', record.cpu_scope);
  add('g', sys::join(record.gpus, ","));
  add('c', sys::format_ranges(record.cpus));
  add_count('G', record.gpu_count);
  add_count('C', record.cpu_count);
  add_count('T', record.threads);
  if (record.share) add('m', std::to_string(*record.share / config::kMiB));
  if (record.reserved_for) add('R', std::to_string(record.reserved_for->count()));
  add('r', sys::join(record.borrowed, ","));
  if (record.limited_user) add('U', std::to_string(*record.limited_user));
  add('j', record.batch_key);
  add('p', record.program.substr(0, 64));
  add('n', record.note.substr(0, kLongestNote));
  return text;
}

Record decode(std::string_view text) {
  Record record;
  for (const auto field : sys::split(text, ';')) {
    const auto equals = field.find('=');
    read_field(record, field.substr(0, equals), unescape(field.substr(equals + 1)));
  }
  record.program = sys::printable(record.program);
  return record;
}

}  // namespace gpuden::ledger
