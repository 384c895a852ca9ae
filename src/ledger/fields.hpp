#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sys/clock.hpp"
#include "sys/text.hpp"

// The spelling of a record: "KEY=VALUE;" for each field, with %XX escapes. Empty values are left out.
namespace gpuden::ledger {

class FieldWriter {
 public:
  void add(char key, std::string_view value);
  void add_list(char key, const Strings& values);
  // Left out if it is 0.
  void add_count(char key, int count);
  void add_span(char key, sys::Duration span);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

class FieldReader {
 public:
  // The text must outlive this.
  explicit FieldReader(std::string_view text) : fields_(sys::split(text, ';')) {}

  [[nodiscard]] bool has(char key) const { return find(key).has_value(); }
  // Printable, and empty if there is no such field.
  [[nodiscard]] std::string text(char key) const;
  [[nodiscard]] Strings list(char key) const;
  [[nodiscard]] int count(char key) const { return number<std::uint16_t>(key).value_or(0); }
  // Bounded, so that two can be added.
  [[nodiscard]] std::optional<sys::Duration> span(char key) const;

  template <typename Number>
  [[nodiscard]] std::optional<Number> number(char key) const {
    return sys::to_number<Number>(find(key).value_or(""));
  }

 private:
  [[nodiscard]] std::optional<std::string_view> find(char key) const;

  std::vector<std::string_view> fields_;
};

}  // namespace gpuden::ledger
