#include "launch/workload.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

constexpr std::size_t kMostScripts = 8;
constexpr off_t kLargestScript = 256 << 10;

constexpr std::string_view kLaunchers = "torchrun torch.distributed.run torch.distributed.launch accelerate";
constexpr std::string_view kJoblibSigns = "n_jobs joblib";
constexpr std::string_view kInterpreters =
    "python ipython pytest jupyter sh bash dash zsh ksh csh tcsh fish uv conda mamba micromamba poetry pixi";
// Options of torchrun, accelerate, DeepSpeed and hand-started ranks, with dashes as underscores.
constexpr std::string_view kNodeCounts = "__nnodes __num_nodes __num_machines";
constexpr std::string_view kPeerOptions = "__hostfile __rank __local_rank";

bool mentions(std::string_view text, std::string_view signs) {
  const auto all = sys::words(signs);
  return std::any_of(all.begin(), all.end(),
                     [&](auto sign) { return text.find(sign) != std::string_view::npos; });
}

// Quotes, brackets and operators part words as spaces do. Lines that are comments are left out.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (const auto line : sys::split(text, '\n')) {
    if (sys::trim(line).starts_with('#')) continue;
    std::string plain(line);
    std::replace_if(
        plain.begin(), plain.end(),
        [](char letter) { return sys::contains(std::string_view("\"'`;&|()=,"), letter); }, ' ');
    for (const auto word : sys::words(plain)) words.emplace_back(word);
  }
  return words;
}

// Only a regular file: reading a pipe would take the job's input.
std::string read_script(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > kLargestScript)
    return "";
  return sys::read_file(path).value_or("");
}

// `python -m tools.fit` runs tools/fit.py.
std::string as_file_name(const std::vector<std::string>& words, std::size_t at) {
  const bool is_module = at > 0 && words[at - 1] == "-m";
  return is_module ? sys::replace_all(words[at], ".", "/") + ".py" : words[at];
}

struct Sources {
  std::vector<std::string> shell_words;  // the command's, and its shell scripts'
  std::string python;
  bool is_script = false;
};

Sources gather(const std::vector<std::string>& command) {
  Sources sources{.shell_words = words_of(sys::join(command, "\n"))};
  std::vector<std::string> seen;
  for (std::size_t i = 0; i < sources.shell_words.size() && seen.size() < kMostScripts; ++i) {
    const std::string word = as_file_name(sources.shell_words, i);
    const bool has_suffix = word.ends_with(".py") || word.ends_with(".sh");
    const bool is_program = i == 0 && sys::contains(word, '/');
    if (!(has_suffix || is_program) || sys::contains(seen, word)) continue;
    seen.push_back(word);
    const std::string text = read_script(word);
    if (text.empty() || (!has_suffix && !text.starts_with("#!"))) continue;
    sources.is_script = true;
    if (word.ends_with(".py") || mentions(text.substr(0, text.find('\n')), "python")) {
      sources.python += text;
    } else {
      for (auto& inner : words_of(text)) sources.shell_words.push_back(std::move(inner));
    }
  }
  return sources;
}

plan::Threading find_threading(const Sources& sources) {
  const auto& words = sources.shell_words;
  const auto divides = [](const std::string& word) {
    return sys::contains(sys::words(kLaunchers), sys::base_name(word)) || mentions(word, kJoblibSigns);
  };
  const auto interprets = [](const std::string& word) {
    const auto name = sys::base_name(word);
    return sys::contains(sys::words(kInterpreters), name.substr(0, name.find_first_of("-0123456789")));
  };
  if (std::any_of(words.begin(), words.end(), divides) ||
      mentions(sources.python, "n_jobs delayed( ray.init( ray.remote"))
    return plan::Threading::divided;
  const bool is_interpreted = sources.is_script || std::any_of(words.begin(), words.end(), interprets);
  return is_interpreted ? plan::Threading::perhaps_divided : plan::Threading::undivided;
}

bool meets_others(const std::vector<std::string>& words, const sys::Environment& caller) {
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string option = sys::replace_all(words[i], "-", "_");
    const bool is_one = i + 1 < words.size() && (words[i + 1] == "1" || words[i + 1] == "1:1");
    if (sys::contains(sys::words(kNodeCounts), option) && !is_one) return true;
    if (sys::contains(sys::words(kPeerOptions), option)) return true;
  }
  const std::string master = sys::lookup_filled(caller, "MASTER_ADDR").value_or("localhost");
  const bool is_local = master == "localhost" || master.starts_with("127.");
  return !is_local || caller.contains("RANK") || caller.contains("NODE_RANK") ||
         sys::lookup(caller, "PET_NNODES").value_or("1") != "1";
}

// Unless it only asks its server something, as `tmux ls` does.
std::optional<std::string> find_multiplexer(const std::vector<std::string>& words) {
  const auto starts_work = [](const std::string& word) {
    return sys::contains(sys::words("new new-session new-window neww split-window splitw send send-keys"),
                         word);
  };
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string_view program = sys::base_name(*word);
    if (program == "tmux" && (words.size() == 1 || std::any_of(word, words.end(), starts_work)))
      return "tmux";
    const auto detaches = [](const std::string& option) {
      return option.starts_with("-d") || option == "-X";
    };
    const bool has_options = word + 1 != words.end() && word[1].starts_with('-');
    if (program == "screen" && has_options && std::any_of(word, words.end(), detaches)) return "screen";
  }
  return std::nullopt;
}

}  // namespace

plan::Workload read_workload(const std::vector<std::string>& command, const sys::Environment& caller) {
  const Sources sources = gather(command);
  const auto& words = sources.shell_words;
  const auto reads_count = [](const std::string& word) {
    return mentions(word, "$OMP_NUM_THREADS ${OMP_NUM_THREADS}");
  };
  return {.multiplexer = find_multiplexer(words),
          .threading = find_threading(sources),
          .reads_thread_count = std::any_of(words.begin(), words.end(), reads_count),
          .meets_others = meets_others(words, caller)};
}

}  // namespace gpuden::launch
