#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sys/text.hpp"

// The frameworks in a Python environment, as their files describe them. Nothing is imported.
namespace gpuden::host {

enum class Platform { cpu, cuda, rocm, xpu };

// One of the toolkit's libraries that a framework needs.
struct ToolkitLibrary {
  std::string name;
  std::optional<std::string> own;     // the copy that came with the packages
  std::optional<std::string> picked;  // the one that the loader takes
};

struct Framework {
  enum class Kind { torch, jax, tensorflow };
  Kind kind;
  std::string package;
  std::string version;
  std::optional<Platform> platform;
  std::string toolkit;    // the version of CUDA or ROCm, as far as it is known
  Strings architectures;  // such as sm_80, compute_90 or gfx90a; empty if unknown
  std::vector<ToolkitLibrary> libraries;
  std::optional<std::string> unused_plugin;  // JAX's, if it is of another version than jaxlib
  bool is_from_conda = false;
};

struct Python {
  std::string executable;
  std::string version;
  std::vector<Framework> frameworks;
};

// `interpreter` is a program, an environment's folder, or empty for the one on PATH. Throws if it is none of
// them.
Python read_python(const std::string& interpreter);

}  // namespace gpuden::host
