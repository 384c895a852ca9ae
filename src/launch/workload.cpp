#include "launch/workload.hpp"

#include <algorithm>

#include "launch/multiplexer.hpp"
#include "launch/needs.hpp"
#include "launch/python_imports.hpp"
#include "launch/sources.hpp"
#include "sys/text.hpp"

namespace gpuden::launch {
namespace {

constexpr std::string_view kLaunchers =
    "torchrun torch.distributed.run torch.distributed.launch accelerate mpirun mpiexec";
constexpr std::string_view kJoblibSigns = "n_jobs joblib";
constexpr std::string_view kPoolSigns = "n_jobs delayed( ray.init( ray.remote";
constexpr std::string_view kInterpreters =
    "python ipython pytest jupyter sh bash dash zsh ksh csh tcsh fish uv conda mamba micromamba poetry pixi";
// Options of torchrun, accelerate, DeepSpeed and hand-started ranks, with dashes as underscores.
constexpr std::string_view kNodeCounts = "__nnodes __num_nodes __num_machines";
constexpr std::string_view kPeerOptions = "__hostfile __rank __local_rank";

plan::Threading find_threading(const Sources& sources, const sys::Environment& caller) {
  const auto& words = sources.shell_words;
  const auto divides = [](const std::string& word) {
    return sys::contains(sys::words(kLaunchers), sys::base_name(word)) || mentions(word, kJoblibSigns);
  };
  const auto interprets = [](const std::string& word) {
    const auto name = sys::base_name(word);
    return sys::contains(sys::words(kInterpreters), name.substr(0, name.find_first_of("-0123456789")));
  };
  if (std::ranges::any_of(words, divides) ||
      may_mention_with_imports(sources.python_files, kPoolSigns, caller))
    return plan::Threading::divided;
  const bool is_interpreted = sources.is_script || std::ranges::any_of(words, interprets);
  return is_interpreted ? plan::Threading::perhaps_divided : plan::Threading::undivided;
}

bool meets_others(const Strings& words, const sys::Environment& caller) {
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

}  // namespace

plan::Workload read_workload(const Strings& command, const sys::Environment& caller) {
  const Sources sources = gather_sources(command, caller);
  const auto& words = sources.shell_words;
  const auto reads_count = [](const std::string& word) {
    return mentions(word, "$OMP_NUM_THREADS ${OMP_NUM_THREADS}");
  };
  return {.multiplexer = find_multiplexer(words),
          .threading = find_threading(sources, caller),
          .reads_thread_count = std::ranges::any_of(words, reads_count),
          .meets_others = meets_others(words, caller),
          .needs = find_needs(sources, caller)};
}

}  // namespace gpuden::launch
