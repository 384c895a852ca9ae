#pragma once

#include <map>
#include <span>

#include "config/listed_commands.hpp"
#include "config/shell_effects.hpp"
#include "sys/text.hpp"

// What a line of a sweep says about GPUs.
namespace gpuden::config {

struct GpuMentions {
  std::string text;  // the line, without a mask that has become its wish
  std::optional<GpuWish> wish;
  std::optional<int> highest_device;  // that it selects by number
};

// It follows the variables that have one plain value, so that $GPU is as good as the number.
class GpuReader {
 public:
  // Call it for each statement, in order. `code` is the part of its text that has these parts. Throws, naming
  // the line, where it cannot tell.
  GpuMentions read(std::size_t line, std::string_view code, std::span<const SimpleCommand> parts,
                   const EffectReader& effects);

 private:
  using Values = std::map<std::string, std::optional<std::string>, std::less<>>;

  void note_values(const SimpleCommand& part, const Effects& effects);
  [[nodiscard]] GpuWish read_wish(std::size_t line, std::string_view mask) const;
  std::optional<int> find_selected(std::size_t line, const SimpleCommand& part, Runs runs);
  std::optional<int> find_selected_in_script(std::size_t line, const SimpleCommand& part);
  std::optional<int> find_selected_in_text(std::size_t line, std::string_view text);

  Values values_;
  std::map<std::string, Strings> masks_of_scripts_;
  bool counts_are_ids_ = false;  // since a line has --gpus 0
};

}  // namespace gpuden::config
