#pragma once

#include <functional>
#include <optional>
#include <string>

#include "config/selector.hpp"

namespace gpuden::config {

// It can stand wherever a mask does, and changes nothing.
constexpr std::string_view kInPlaceOfMask = R"(GPUDEN_GPUS="$GPUDEN_GPUS")";

// From CUDA_VISIBLE_DEVICES=2,3.
struct GpuWish {
  int count = 0;
  std::vector<GpuIndex> preferred;
};

struct ListedCommand {
  std::size_t line = 0;  // 0 for the one command of a job that is no sweep
  std::string text;
  std::string key;              // it survives edits to the list's other commands, and tells repeats apart
  std::size_t setup_size = 0;   // how much of the list's set-up comes before it
  std::optional<GpuWish> gpus;  // if the file says
  std::optional<int> highest_device;
  bool is_chore = false;  // it needs no GPU, whatever the options say
  bool awaits_earlier = false;
  bool holds_up_later = false;
  bool failure_ends_sweep = false;     // under `set -e`
  bool may_end_script = false;         // if its shell exits before the line's end, no later line runs
  bool is_loop = false;                // it fails if one of its rounds does
  bool needs_earlier_success = false;  // of those that it awaits
  int pause = 0;                       // seconds between its start and the next one's

  // The program's name, without the variables before it.
  [[nodiscard]] std::string program() const;
};

constexpr const char* kDamagedList = "its list of commands is damaged";

// A sweep's commands, packed into one text, since there can be very many. A detached sweep stores that text,
// so docs/submitted.md has its format.
class CommandList {
 public:
  CommandList() = default;
  // Throws if the text is damaged.
  static CommandList unpack(std::string text);
  [[nodiscard]] std::string pack() const { return records_ + setup_; }

  // The lines that change the shell, which run again before each later command.
  void add_setup(const std::string& line) { setup_ += line + "\n"; }
  [[nodiscard]] std::size_t setup_size() const { return setup_.size(); }
  void add(const ListedCommand& command);

  [[nodiscard]] std::size_t size() const { return size_; }
  // The command at `position`, which starts at 0 and is moved on. Nothing after the last.
  std::optional<ListedCommand> read(std::size_t& position) const;
  // The position after the last.
  [[nodiscard]] std::size_t end() const { return records_.size(); }
  void for_each(const std::function<void(const ListedCommand&)>& visit) const;
  // A command that is left out passes its `wait` on to the next.
  [[nodiscard]] CommandList only(const std::function<bool(const ListedCommand&)>& is_kept) const;

  [[nodiscard]] std::string setup_of(const ListedCommand& command) const {
    return setup_.substr(0, command.setup_size);
  }

  // Makes a fork as quick as with a short list. The child must then not read the commands.
  void keep_from_children() const;

 private:
  std::string records_;
  std::string setup_;
  std::size_t size_ = 0;
};

}  // namespace gpuden::config
