#include "ledger/fields.hpp"

#include "sys/format.hpp"

namespace gpuden::ledger {
namespace {

bool stands_for_itself(char letter) {
  const bool is_visible_ascii = letter > ' ' && letter < '\x7f';
  return is_visible_ascii && letter != '%' && letter != ';' && letter != '@';
}

std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const bool may_be_escape = text[0] == '%' && text.size() >= 3;
    if (const auto byte = may_be_escape ? sys::to_number<unsigned>(text.substr(1, 2), 16) : std::nullopt) {
      plain += static_cast<char>(*byte);
      text.remove_prefix(3);
    } else {
      plain += text[0];
      text.remove_prefix(1);
    }
  }
  return plain;
}

}  // namespace

void FieldWriter::add(char key, std::string_view value) {
  if (value.empty()) return;
  text_ += {key, '='};
  for (const char letter : value) {
    if (stands_for_itself(letter)) {
      text_ += letter;
    } else {
      text_ += format("%{:02x}", static_cast<unsigned char>(letter));
    }
  }
  text_ += ';';
}

void FieldWriter::add_list(char key, const Strings& values) { add(key, sys::join(values, ",")); }

void FieldWriter::add_count(char key, int count) {
  if (count > 0) add(key, std::to_string(count));
}

void FieldWriter::add_span(char key, sys::Duration span) { add(key, std::to_string(span.count())); }

std::optional<std::string_view> FieldReader::find(char key) const {
  for (const auto field : fields_) {
    if (field.size() >= 2 && field[0] == key && field[1] == '=') return field.substr(2);
  }
  return std::nullopt;
}

std::string FieldReader::text(char key) const { return sys::printable(unescape(find(key).value_or(""))); }

Strings FieldReader::list(char key) const {
  const std::string whole = text(key);
  const auto parts = sys::split(whole, ',');
  return {parts.begin(), parts.end()};
}

std::optional<sys::Duration> FieldReader::span(char key) const {
  if (!has(key)) return std::nullopt;
  constexpr std::int64_t kLongest = std::int64_t{1} << 61;
  return sys::Duration(std::clamp<std::int64_t>(number<std::int64_t>(key).value_or(0), 0, kLongest));
}

}  // namespace gpuden::ledger
