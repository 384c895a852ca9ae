#include "launch/sources.hpp"

#include <span>

#include "config/shell_syntax.hpp"
#include "launch/command.hpp"
#include "sys/error.hpp"
#include "sys/files.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

constexpr std::size_t kMostScripts = 16;
constexpr int kDeepestQuoting = 6;

constexpr std::string_view kShells = "sh bash dash zsh ksh csh tcsh fish source . eval";
// Another program follows their options.
constexpr std::string_view kWrappers =
    "env exec command time nohup nice ionice chrt taskset numactl timeout stdbuf setsid flock xargs parallel "
    "watch xvfb-run strace perf nsys ncu gpuden srun mpirun mpiexec conda mamba micromamba uv poetry pixi";

bool is_among(std::string_view programs, std::string_view word) {
  return sys::is_one_of(sys::base_name(word), programs);
}

// Quotes, brackets and operators part words as spaces do. Lines that are comments are left out.
Strings words_of(std::string_view text) {
  Strings words;
  for (const auto line : sys::lines_in(text)) {
    if (sys::trim(line).starts_with('#')) continue;
    std::string plain(line);
    std::replace_if(
        plain.begin(), plain.end(),
        [](char letter) { return sys::contains(std::string_view("\"'`;&|()=,"), letter); }, ' ');
    for (const auto word : sys::words(plain)) words.emplace_back(word);
  }
  return words;
}

// `python -m tools.fit` runs tools/fit.py.
std::string as_file_name(const Strings& words, std::size_t at) {
  const bool is_module = at > 0 && words[at - 1] == "-m";
  return is_module ? sys::replace_all(words[at], ".", "/") + ".py" : words[at];
}

std::string unquoted(std::string_view word) {
  const bool is_quoted = word.size() > 1 && (word[0] == '"' || word[0] == '\'') && word.back() == word[0];
  return std::string(is_quoted ? word.substr(1, word.size() - 2) : word);
}

Strings first_options(std::span<const std::string> arguments) {
  constexpr std::size_t kMostRead = 16;
  Strings options;
  for (const std::string& argument : arguments.first(std::min(arguments.size(), kMostRead))) {
    if (argument.starts_with('-')) options.push_back(argument);
  }
  return options;
}

class Gatherer {
 public:
  explicit Gatherer(const sys::Environment& caller) : caller_(caller) {}

  Sources gather(const Strings& command) && {
    sources_.shell_words = words_of(sys::join(command, "\n"));
    note_command(command, 0);
    for (std::size_t i = 0; i < sources_.shell_words.size(); ++i) {
      const std::string word = as_file_name(sources_.shell_words, i);
      if (word.ends_with(".py") || word.ends_with(".sh")) read_file(word, Kind::script);
    }
    return std::move(sources_);
  }

 private:
  enum class Kind { script, perhaps_binary };

  void read_file(const std::string& path, Kind kind) {
    if (seen_.size() == kMostScripts || sys::contains(seen_, path)) return;
    std::string text = sys::read_small_file(path);
    if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
    if (text.empty() || (kind == Kind::perhaps_binary && !text.starts_with("#!"))) return;
    seen_.push_back(path);
    sources_.is_script = true;

    const std::string_view first_line = std::string_view(text).substr(0, text.find('\n'));
    if (path.ends_with(".py") || (first_line.starts_with("#!") && mentions(first_line, "python"))) {
      sources_.python_files.push_back(path);
      sources_.python += text;
      return;
    }
    std::erase(text, '\r');
    sys::append(sources_.shell_words, words_of(text));
    note_shell_text(text, 0);
  }

  // The system's own scripts, such as ldd, are taken at their word as its binaries are.
  void read_program(const std::string& program) {
    const auto path = find_program(program, caller_);
    if (!path) return;
    const bool is_systems = path->starts_with("/bin/") || path->starts_with("/usr/bin/");
    if (!is_systems) read_file(*path, Kind::perhaps_binary);
  }

  // False if the text is not whole. A here-document's lines are read as commands, which they often are.
  bool note_statements(std::string_view text, int depth) {
    const std::string script = sys::replace_all(text, "<<", " <");
    try {
      config::for_each_statement(script, [&](const config::Statement& statement) {
        for (const config::SimpleCommand& part : statement.parts) {
          Strings words;
          for (const auto word : part.words) words.push_back(unquoted(word));
          note_command(words, depth);
        }
      });
      return true;
    } catch (const sys::Error&) {
      return false;
    }
  }

  void note_shell_text(std::string_view text, int depth) {
    if (depth > kDeepestQuoting || note_statements(text, depth + 1)) return;
    for (const auto line : sys::lines_in(text)) note_statements(line, depth + 1);
  }

  void note_substitution(std::string_view word, int depth) {
    const std::size_t dollar = word.find("$(");
    const std::size_t start = dollar != std::string_view::npos ? dollar + 1 : word.find('`');
    if (start == std::string_view::npos) return;
    const std::string_view rest = word.substr(start + 1);
    note_shell_text(rest.substr(0, rest.find_last_of(")`")), depth);
  }

  // What follows a shell is its text, or the file that has it.
  void note_shells_operand(const std::string& shell, std::span<const std::string> arguments, int depth) {
    bool is_text = shell == "eval";
    for (const std::string& argument : arguments) {
      if (argument.starts_with('-')) {
        is_text = is_text || (!argument.starts_with("--") && sys::contains(argument, 'c'));
      } else if (is_text) {
        return note_shell_text(argument, depth);
      } else if (sys::exists(argument)) {
        return read_file(argument, Kind::script);
      }
    }
  }

  void note_command(const Strings& words, int depth) {
    for (const std::string& word : words) note_substitution(word, depth);
    bool is_wrapped = false;
    for (auto word = words.begin(); word != words.end(); ++word) {
      // As in RUN="apptainer exec image.sif".
      if (const auto name = config::assigned_name(*word); !name.empty()) {
        const Strings value = words_of(std::string_view(*word).substr(name.size()));
        if (!value.empty()) sources_.named_in_variables.push_back(value[0]);
        continue;
      }
      if (word->starts_with('-')) continue;
      sources_.calls.push_back({*word, first_options({word + 1, words.end()})});
      if (is_among(kShells, *word)) return note_shells_operand(*word, {word + 1, words.end()}, depth);
      is_wrapped = is_wrapped || is_among(kWrappers, *word);
      const bool is_the_program =
          !is_wrapped || (!is_among(kWrappers, *word) && find_program(*word, caller_));
      if (is_the_program) return read_program(*word);
    }
  }

  const sys::Environment& caller_;
  Sources sources_;
  Strings seen_;
};

}  // namespace

bool is_wrapper(std::string_view program) { return is_among(kWrappers, program); }

bool mentions(std::string_view text, std::string_view signs) {
  const auto all = sys::words(signs);
  return std::ranges::any_of(all, [&](auto sign) { return sys::has_part(text, sign); });
}

Sources gather_sources(const Strings& command, const sys::Environment& caller) {
  return Gatherer(caller).gather(command);
}

}  // namespace gpuden::launch
